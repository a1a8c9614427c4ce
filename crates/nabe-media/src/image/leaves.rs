//! Made-up pictures with the statistics of real ones: overlapping ellipses of every size, as in the
//! dead leaves model of Lee, Mumford and Huang (2001).

use std::f32::consts::PI;

use nabe_core::hash::hash_pair;

use super::SIDE;

/// Each pixel is the mean of this many finer ones a side, which softens the edges.
const FINE: usize = 3;
const LEAVES: usize = 60;

/// A stream of numbers between 0 and 1 that is the same in every release.
pub fn uniforms(stream: usize) -> impl FnMut() -> f32 {
    let mut count = 0;
    move || {
        count += 1;
        (hash_pair(stream as u64, count) >> 40) as f32 / (1 << 24) as f32
    }
}

/// The red, green and blue of each pixel.
pub fn picture(number: usize) -> Vec<f32> {
    let (mut draw, side) = (uniforms(number), FINE * SIDE);
    let mut fine = vec![[draw(); 3]; side * side];
    for _ in 0..LEAVES {
        let (radius, stretch) = (4.25 / (0.99 * draw() + 0.01).powf(0.8), 1.0 + 3.0 * draw());
        let ((sine, cosine), centre) =
            ((PI * draw()).sin_cos(), [draw(), draw()].map(|it| it * side as f32));
        let grey = draw();
        let colour = [0; 3].map(|_| grey + 0.25 * (draw() - draw()));
        let reach = radius * stretch;
        let [xs, ys] = centre.map(|at| (at - reach) as usize..side.min((at + reach) as usize + 1));
        for (x, y) in ys.flat_map(|y| xs.clone().map(move |x| (x, y))) {
            let (dx, dy) = (x as f32 - centre[0], y as f32 - centre[1]);
            let (along, across) =
                ((dx * cosine + dy * sine) / stretch, (dy * cosine - dx * sine) * stretch);
            if along * along + across * across < radius * radius {
                fine[y * side + x] = colour;
            }
        }
    }
    let mut pixels = vec![0.0; 3 * SIDE * SIDE];
    for (at, colour) in fine.iter().enumerate() {
        let pixel = &mut pixels[3 * (at / side / FINE * SIDE + at % side / FINE)..];
        pixel.iter_mut().zip(colour).for_each(|(sum, value)| *sum += value / (FINE * FINE) as f32);
    }
    pixels
}

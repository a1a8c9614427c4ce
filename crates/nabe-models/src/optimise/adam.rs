//! Adam (Kingma and Ba, 2015), with the short memory that a run of under a hundred steps needs.

pub struct Adam {
    pub values: Vec<f64>,
    /// Running means of each gradient and of its square.
    moments: Vec<[f64; 2]>,
    steps: i32,
}

impl Adam {
    const MEMORY: [f64; 2] = [0.8, 0.95];

    pub fn new(values: Vec<f64>) -> Self {
        Self { moments: vec![[0.0; 2]; values.len()], values, steps: 0 }
    }

    pub fn step(&mut self, gradient: &[f64], rate: impl Fn(usize) -> f64) {
        if !gradient.iter().all(|it| it.is_finite()) {
            return;
        }
        self.steps += 1;
        let ([a, b], filled) = (Self::MEMORY, Self::MEMORY.map(|it| 1.0 - it.powi(self.steps)));
        for (at, ([mean, square], g)) in self.moments.iter_mut().zip(gradient).enumerate() {
            (*mean, *square) = (a * *mean + (1.0 - a) * g, b * *square + (1.0 - b) * g * g);
            self.values[at] -= rate(at) * *mean / filled[0] / ((*square / filled[1]).sqrt() + 1e-7);
        }
    }
}

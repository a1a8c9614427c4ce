//! Measures what one core can do with the instruction that the Euclidean screen rests on.

fn main() {
    for isa in nabe_kernels::Isa::available() {
        let best = (0..5).map(|_| nabe_kernels::quantized::peak(isa)).fold(0.0, f64::max);
        println!("{}: {:.0} billion byte products a second", isa.name(), best / 1e9);
    }
}

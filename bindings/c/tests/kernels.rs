//! The interface's own CUDA code compiles. This needs NVRTC, but no GPU.

use sparsemble::cuda::Program;
use sparsemble::{CellFunction, Complex};

#[test]
fn arrays_of_every_integer_type() {
    for integer in ["int", "long long", "unsigned", "unsigned long long"] {
        let program = Program::new("arrays.cu", include_str!("../kernels/arrays.cu"));
        program.define("INTEGER", integer).check().unwrap();
    }
}

#[test]
fn matrices_by_columns_of_one_size_and_of_several() {
    for (height, area) in [(4, 16), (0, 0)] {
        let source = include_str!("../kernels/by_columns.cu");
        let source = format!("#define HEIGHT {height}ull\n#define AREA {area}ull\n{source}");
        CellFunction::new("by_columns.cu", source).check::<Complex<f32>>(4).unwrap();
    }
}

//! Any text is refused as an argument's value, or gives one in range.

#![no_main]

#[path = "../src/bin/sparsemble/values.rs"]
mod values;

libfuzzer_sys::fuzz_target!(|text: &str| {
    for setting in [text.parse(), values::held(text), values::on_group(text)].into_iter().flatten()
    {
        assert!(!setting.numbers.is_empty() && setting.numbers.iter().all(|x| x.is_finite()));
        if let sparsemble::fem::Place::Group(name) = setting.place() {
            assert!(text.starts_with(name));
        }
    }
    if let Ok(pair) = text.parse::<values::SidePair>() {
        assert!(text.starts_with(&format!("{}={}", pair.side, pair.master)));
        assert!(pair.rotation.matrix().is_special_orthogonal(1e-12));
    }
    assert!(values::tolerance(text).iter().all(|&tolerance| 0.0 < tolerance && tolerance < 1.0));
    assert!(values::box_of_cells(text).iter().all(|&(_, divisions)| divisions > 0));
});

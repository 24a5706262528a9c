//! Linking ws-pool, with any feature, must not change type inference in the user's crate.
//!
//! This stops compiling if a dependency compares or combines standard types with its own, as
//! serde_json does. It is a crate by itself, so that it loads none of the other tests' helpers.

use ws_pool as _;

#[test]
fn comparisons_infer_their_other_side() {
    macro_rules! check {
        ($($type:ty),*) => {$(
            assert_eq!(Vec::<$type>::new(), []);
            assert!(<$type>::default() <= Default::default());
        )*};
    }
    check!(i8, i16, i32, i64, isize, u8, u16, u32, u64, usize, f32, f64, bool);
    // There, indicatif brings in encode_unicode, which compares `char` with its own types.
    #[cfg(not(all(windows, feature = "indicatif")))]
    check!(char);
}

#[test]
fn parsed_and_summed_values_take_the_type_of_the_other_side() {
    assert_eq!(7_i32, "7".parse().unwrap());
    assert_eq!(3_u64, [1_u64, 2].iter().sum());
}

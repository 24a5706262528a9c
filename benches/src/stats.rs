//! Statistics that a few disturbed samples do not move.

/// The middle value, or the mean of the middle two. `None` if there are no values.
pub(crate) fn median(values: &[f64]) -> Option<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    Some(sorted[sorted.len().checked_sub(1)? / 2].midpoint(sorted[sorted.len() / 2]))
}

/// The least value that so many percent of them do not exceed. `None` if there are no values.
pub(crate) fn percentile(values: &[f64], percent: usize) -> Option<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    Some(sorted[(sorted.len() * percent).div_ceil(100).checked_sub(1)?])
}

/// The median distance from the median, as a share of it: half the values lie within this.
/// `None` if there are too few values, or the median is zero.
pub(crate) fn spread(values: &[f64]) -> Option<f64> {
    let middle = median(values).filter(|&middle| middle > 0.0 && values.len() > 1)?;
    let distances: Vec<_> = values.iter().map(|value| (value - middle).abs()).collect();
    Some(median(&distances)? / middle)
}

pub(crate) fn geometric_mean(ratios: &[f64]) -> Option<f64> {
    let logs: f64 = ratios.iter().map(|ratio| ratio.ln()).sum();
    (!ratios.is_empty()).then(|| (logs / ratios.len() as f64).exp())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn median_of_odd_even_and_no_values() {
        assert_eq!(median(&[9.0, 1.0, 2.0]), Some(2.0));
        assert_eq!(median(&[9.0, 1.0, 2.0, 4.0]), Some(3.0));
        assert_eq!(median(&[]), None);
    }

    #[test]
    fn a_percentile_is_one_of_the_values() {
        let values = Vec::from_iter((1..=200).rev().map(f64::from));
        assert_eq!(
            [50, 99].map(|percent| percentile(&values, percent)),
            [Some(100.0), Some(198.0)]
        );
        assert_eq!((percentile(&[1.0, 7.0], 99), percentile(&[], 99)), (Some(7.0), None));
    }

    #[test]
    fn spread_ignores_an_outlier() {
        assert_eq!(spread(&[9.0, 10.0, 10.0, 11.0, 500.0]), Some(0.1));
    }

    #[test]
    fn spread_is_unknown_for_one_value_or_zeros() {
        assert_eq!(spread(&[3.0]), None);
        assert_eq!(spread(&[0.0, 0.0, 1.0]), None);
    }

    #[test]
    fn a_gain_and_an_equal_loss_cancel() {
        assert!((geometric_mean(&[4.0, 0.25, 8.0]).unwrap() - 2.0).abs() < 1e-12);
        assert_eq!(geometric_mean(&[]), None);
    }
}

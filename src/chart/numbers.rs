//! Numbers as people read them.

/// With thousands separators, and no more places than matter.
pub fn format_number(number: f64) -> String {
    let places = if number.fract() == 0.0 {
        0
    } else {
        (2.0 - number.abs().log10().floor()).clamp(2.0, 12.0) as usize
    };
    with_places(number, places)
}

pub fn with_places(number: f64, places: usize) -> String {
    if number.abs() >= 1e15 || (number != 0.0 && number.abs() < 1e-9) {
        return format!("{number:.2e}");
    }
    let digits = format!("{:.places$}", number.abs());
    let (whole, fraction) = digits.split_at(digits.find('.').unwrap_or(digits.len()));
    let groups: Vec<_> = whole
        .as_bytes()
        .rchunks(3)
        .rev()
        .map(String::from_utf8_lossy)
        .collect();
    format!(
        "{}{}{fraction}",
        if number < 0.0 { "-" } else { "" },
        groups.join(",")
    )
}

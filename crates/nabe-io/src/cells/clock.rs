//! Times of day and durations, such as `06:30`, `6:30:15 PM` and `100:05:00`, as seconds.

pub fn parse(cell: &str) -> Option<f64> {
    if let Some(duration) = cell.strip_prefix('-') {
        return Some(-unsigned(duration)?);
    }
    unsigned(cell)
}

fn unsigned(cell: &str) -> Option<f64> {
    let (digits, suffix) = cell.split_at(cell.rfind(|c: char| c.is_ascii_digit())? + 1);
    let afternoon = match suffix.trim_start().replace('.', "").to_ascii_lowercase().as_str() {
        "" if suffix.is_empty() && digits.contains(':') => None,
        "am" => Some(false),
        "pm" => Some(true),
        _ => return None,
    };
    let is_digits = |text: &&str| text.bytes().all(|byte| byte.is_ascii_digit());
    let is_sixtieths = |text: &str| matches!(text.as_bytes(), [b'0'..=b'5', b'0'..=b'9']);
    let mut fields = digits.splitn(3, ':');
    let hours: u32 =
        fields.next().filter(|hours| hours.len() <= 6).filter(is_digits)?.parse().ok()?;
    let (minutes, seconds) = (fields.next().unwrap_or("00"), fields.next().unwrap_or("00"));
    let (whole, fraction) = seconds.split_once('.').unwrap_or((seconds, ""));
    if !(is_sixtieths(minutes) && is_sixtieths(whole) && is_digits(&fraction)) {
        return None;
    }
    let hours = match afternoon {
        None => hours,
        Some(afternoon) if (1..=12).contains(&hours) => hours % 12 + 12 * u32::from(afternoon),
        Some(_) => return None,
    };
    let minutes = 60 * hours + minutes.parse::<u32>().ok()?;
    Some(f64::from(60 * minutes) + seconds.parse::<f64>().ok()?)
}

/// Whether times such as `59:30` stand beside `1:02:10`, and so count minutes and not hours.
pub fn mixes_units<'a>(mut cells: impl Iterator<Item = &'a str> + Clone) -> bool {
    let colons = |cell: &str| cell.matches(':').count();
    cells.clone().any(|cell| colons(cell) == 2)
        && cells.any(|cell| colons(cell) == 1 && parse(cell).is_some_and(|time| time >= 90_000.0))
}

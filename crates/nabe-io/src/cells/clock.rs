//! Times of day and durations, such as `06:30`, `6:30:15 PM`, `100:05:00` and `2h 50m`, as seconds.

use nabe::table::ClockForm;

use super::codes::is_digits;
use super::date::SECONDS_A_DAY;

/// The form in which one time is written.
#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    /// A time with AM or PM.
    Meridiem,
    /// `59:30`, which is counted here as hours and minutes.
    TwoFields,
    /// `3:45.20`, whose fraction shows it to be minutes and seconds.
    Lap,
    ThreeFields,
    /// A duration with units, such as `2h 50m`, `1 day, 02:00:00` or `PT2H50M`.
    Units,
}

/// The seconds, if the cell is a time that can be compared with those of a column of this form.
pub fn read(cell: &str, form: Option<ClockForm>) -> Option<f64> {
    let (seconds, shape) = parse(cell)?;
    match (form, shape) {
        (Some(ClockForm::Minutes), Shape::TwoFields) => Some(seconds / 60.0),
        (Some(ClockForm::TimeOfDay), Shape::TwoFields) if seconds > SECONDS_A_DAY => None,
        (Some(ClockForm::Explicit), Shape::TwoFields) => None,
        (Some(ClockForm::TwoFields), shape) if shape != Shape::TwoFields => None,
        _ => Some(seconds),
    }
}

/// The form of a column of these cells.
pub fn form<'a>(cells: impl Iterator<Item = &'a str>) -> ClockForm {
    const TEN_HOURS: f64 = 36_000.0;
    let (mut fits_a_day, mut looks_daily) = (true, false);
    let (mut short, mut others, mut under_an_hour) = (false, false, true);
    for (cell, (seconds, shape)) in cells.filter_map(|cell| Some((cell, parse(cell)?))) {
        fits_a_day &= seconds <= SECONDS_A_DAY && !matches!(shape, Shape::Lap | Shape::Units);
        looks_daily |= shape == Shape::Meridiem || cell.starts_with('0') || seconds >= TEN_HOURS;
        short |= shape == Shape::TwoFields;
        others |= shape != Shape::TwoFields;
        under_an_hour &= shape != Shape::TwoFields || seconds < 60.0 * 3600.0;
    }
    match (short, others) {
        _ if fits_a_day && looks_daily => ClockForm::TimeOfDay,
        (true, true) if under_an_hour => ClockForm::Minutes,
        (true, _) => ClockForm::TwoFields,
        (false, _) => ClockForm::Explicit,
    }
}

pub fn parse(cell: &str) -> Option<(f64, Shape)> {
    let (sign, size) = cell.strip_prefix('-').map_or((1.0, cell), |size| (-1.0, size));
    let (seconds, shape) = fields(size).or_else(|| Some((units(size)?, Shape::Units)))?;
    Some((sign * seconds, shape))
}

fn fields(cell: &str) -> Option<(f64, Shape)> {
    let (digits, suffix) = cell.split_at(cell.rfind(|c: char| c.is_ascii_digit())? + 1);
    let afternoon = match suffix.trim_start().replace('.', "").to_ascii_lowercase().as_str() {
        "" if suffix.is_empty() && digits.contains(':') => None,
        "am" => Some(false),
        "pm" => Some(true),
        _ => return None,
    };
    let sixtieths = |text: &str| {
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        let fits = matches!(whole.as_bytes(), [b'0'..=b'5', b'0'..=b'9']) && is_digits(fraction);
        text.parse::<f64>().ok().filter(|_| fits)
    };
    let mut fields = digits.splitn(3, ':');
    let first: u32 =
        fields.next().filter(|first| first.len() <= 6 && is_digits(first))?.parse().ok()?;
    let (middle, last) = (fields.next().unwrap_or("00"), fields.next());
    if middle.contains('.') {
        let seconds = sixtieths(middle).filter(|_| last.is_none() && afternoon.is_none())?;
        return Some((f64::from(60 * first) + seconds, Shape::Lap));
    }
    let (hours, shape) = match afternoon {
        None => (first, if last.is_some() { Shape::ThreeFields } else { Shape::TwoFields }),
        Some(afternoon) if (1..=12).contains(&first) => {
            (first % 12 + 12 * u32::from(afternoon), Shape::Meridiem)
        }
        Some(_) => return None,
    };
    let minutes = f64::from(60 * hours) + sixtieths(middle)?;
    Some((60.0 * minutes + sixtieths(last.unwrap_or("00"))?, shape))
}

/// The seconds in a unit's name.
pub fn unit(name: &str) -> Option<f64> {
    Some(match name {
        "d" | "D" | "day" | "days" => SECONDS_A_DAY,
        "h" | "H" | "hr" | "hrs" | "hour" | "hours" => 3600.0,
        "m" | "M" | "min" | "mins" | "minute" | "minutes" => 60.0,
        "s" | "S" | "sec" | "secs" | "second" | "seconds" => 1.0,
        _ => return None,
    })
}

/// Amounts in ever smaller units, and perhaps a time of three fields after the days.
fn units(cell: &str) -> Option<f64> {
    // In ISO 8601 an M before the T is months, and outside it a capital M is millions.
    let iso = cell.strip_prefix('P').map(|rest| rest.split_once('T').unwrap_or((rest, "")));
    let text = match iso {
        Some((days, time)) if !days.contains('M') => [days, time].concat(),
        None if !cell.contains(char::is_uppercase) => cell.to_owned(),
        _ => return None,
    };
    let (mut rest, mut seconds, mut larger) = (text.as_str(), 0.0, f64::INFINITY);
    while !rest.is_empty() {
        if let Some((time, Shape::ThreeFields)) = fields(rest).filter(|_| larger == SECONDS_A_DAY) {
            return Some(seconds + time);
        }
        // As in the French `2h05`.
        if larger == 3600.0
            && rest.len() == 2
            && let Ok(minutes) = rest.parse::<u8>()
        {
            return Some(seconds + 60.0 * f64::from(minutes));
        }
        let (amount, named) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != '.')?);
        let named = named.trim_start();
        let end = named.find(|c: char| !c.is_alphabetic()).unwrap_or(named.len());
        larger = unit(&named[..end]).filter(|&size| size < larger)?;
        seconds += amount.parse::<f64>().ok()? * larger;
        rest = named[end..].trim_start_matches([' ', ',']);
    }
    larger.is_finite().then_some(seconds)
}

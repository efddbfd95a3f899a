//! The opening of a report: what to do, what it gains, and what ties.

use super::differences;
use crate::document::Block;
use crate::findings::{Change, Finalist, Findings, MARGIN, Metric, Point, Standing, Verdict};
use crate::settings::flag;
use crate::statistics::Estimate;
use crate::trial::{Role, Status};
use crate::wording::{bytes, change, change_range, faster, or_not_recorded, plural, series, share};

/// A tied point is pointed out when it needs at most this share of the winner's memory.
const LEANER: f64 = 0.9;

pub(crate) fn answer(findings: &Findings<'_>) -> Vec<Block> {
    let mut blocks = vec![Block::Lead(headline(findings))];
    blocks.extend(warnings(findings).into_iter().map(Block::Warning));
    if let Some(settings) = findings.best().filter(|settings| !settings.is_empty()) {
        blocks.push(Block::Command(settings.iter().map(|(key, value)| flag(key, value)).collect()));
    }
    let sentences = [Some(evidence(findings)), memory(findings), ties(findings), idle_changes(findings)];
    blocks.push(Block::Paragraph(sentences.into_iter().flatten().collect::<Vec<_>>().join(" ")));
    blocks
}

pub(super) fn headline(findings: &Findings<'_>) -> String {
    let advice = findings.recommended().map(|best| differences(findings, best)).unwrap_or_default();
    match (findings.verdict(), findings.gain()) {
        (Verdict::Improved, Some(gain)) => {
            format!("Use {advice}: {} than the defaults (95% interval {}).", faster(gain.value), change_range(gain))
        }
        (Verdict::Improved | Verdict::Replace, _) => {
            format!("Use {advice}: the defaults {}.", defaults_fault(findings))
        }
        (Verdict::Keep, _) if findings.points.len() == 1 => "Keep your settings: no others were tried.".to_owned(),
        (Verdict::Keep, _) => "Keep your settings: none of those tried is a better choice.".to_owned(),
        (Verdict::Inconclusive, _) if leader(findings).is_some() => {
            "Inconclusive: the timings are too noisy to tell whether anything beats the defaults.".to_owned()
        }
        (Verdict::Inconclusive, _) => "Inconclusive: no winner has been confirmed.".to_owned(),
        (Verdict::NothingEligible, _) => format!("No recommendation: {}.", obstacle(findings).0),
    }
}

fn defaults_fault(findings: &Findings<'_>) -> String {
    let defaults = findings.defaults();
    match defaults.failures().count() {
        0 => format!("need {}, which is over the memory cap", or_not_recorded(defaults.peak_rss(), bytes)),
        failed => format!("failed in {failed} of {}", plural(defaults.trials.len(), "trial")),
    }
}

/// Why no point is eligible, and what to do about it.
fn obstacle(findings: &Findings<'_>) -> (&'static str, String) {
    let standing = |wanted| findings.points.iter().filter(move |point| point.standing == wanted);
    if let Some(least) = standing(Standing::OverCap).filter_map(Point::peak_rss).reduce(f64::min) {
        let cap = or_not_recorded(findings.run.manifest.max_rss_bytes, |cap| bytes(cap as f64));
        let advice =
            format!("The leanest needs {} and the cap is {cap}. Raise --max-rss or lower --memory.", bytes(least));
        ("no point fits the memory cap", advice)
    } else if standing(Standing::MemoryUnknown).next().is_some() {
        ("peak RSS was not recorded", "Without it, no point can be shown to fit the memory cap.".to_owned())
    } else if standing(Standing::Untimed).next().is_some() {
        ("no time was recorded", "The counters can still be compared.".to_owned())
    } else if standing(Standing::Failed).next().is_some() {
        ("every point that ran had a failed trial", "The list of failed trials gives the causes.".to_owned())
    } else {
        ("nothing has been measured", "The run holds no finished search or confirm trial.".to_owned())
    }
}

/// The eligible finalist that the verdict turns on: the fastest still in doubt, or else the one that came closest.
fn leader<'a>(findings: &'a Findings<'_>) -> Option<(&'a Point<'a>, Estimate)> {
    let eligible = |finalist: &&Finalist| findings.points[finalist.point].standing == Standing::Eligible;
    let finalists = findings.confirmation.finalists.iter().filter(eligible);
    let bounded = finalists.filter_map(|finalist| Some((finalist, finalist.gain_interval()?.high)));
    let in_doubt = bounded.clone().find(|(finalist, _)| !finalist.cannot_gain_much());
    let (leader, _) = in_doubt.or_else(|| bounded.max_by(|a, b| a.1.total_cmp(&b.1)))?;
    Some((&findings.points[leader.point], leader.gain?))
}

fn evidence(findings: &Findings<'_>) -> String {
    let tried = plural(findings.points.len(), "point");
    let rounds = plural(findings.rounds(Role::Confirm), "fresh round");
    let number = findings.recommended().map_or(0, |best| best.number);
    match (findings.verdict(), leader(findings)) {
        (Verdict::Improved, _) => {
            format!("This is point {number}. Its gain comes from {rounds}, run after a search of {tried}.")
        }
        (Verdict::Replace, _) => {
            let price = findings.gain().map(|gain| {
                format!(" It is {} than the defaults (95% interval {}).", faster(gain.value), change_range(gain))
            });
            format!("This is point {number}, the fastest eligible finalist in {rounds}.{}", price.unwrap_or_default())
        }
        (Verdict::Keep, Some((_, gain))) => format!(
            "Of {tried} tried, the fastest eligible ones met the defaults in {rounds}. None was clearly faster, and a \
             gain of {} is ruled out: at the very most, {}.",
            share(MARGIN),
            or_not_recorded(gain.interval, |interval| change(interval.high)),
        ),
        (Verdict::Keep, None) if findings.points.len() == 1 => {
            "Give a setting a list of values to compare them.".to_owned()
        }
        (Verdict::Keep, None) => {
            "No other point both ran without failure and was shown to fit the memory cap.".to_owned()
        }
        (Verdict::Inconclusive, Some((point, gain))) => format!(
            "In {rounds}, point {} ({}) was {} than the defaults, but its 95% interval, {}, is too wide to tell no \
             gain from a gain of {}. More rounds, a larger input or a quieter machine would narrow it. Until then, \
             keep the defaults.",
            point.number,
            differences(findings, point),
            faster(gain.value),
            change_range(gain),
            share(MARGIN),
        ),
        (Verdict::Inconclusive, None) if findings.rounds(Role::Confirm) > 1 && !findings.is_unfinished() => {
            "Every finalist failed or went over the memory cap when it was measured afresh. Sweep again without them."
                .to_owned()
        }
        (Verdict::Inconclusive, None) => {
            let fastest = findings.points.iter().find(|point| point.standing == Standing::Eligible);
            let fastest = fastest.map(|point| format!("point {} ({})", point.number, differences(findings, point)));
            format!(
                "A winner needs at least 2 fresh rounds against the defaults. The search favours {}, but the fastest \
                 of many noisy trials is partly lucky.",
                fastest.unwrap_or_default()
            )
        }
        (Verdict::NothingEligible, _) => obstacle(findings).1,
    }
}

fn memory(findings: &Findings<'_>) -> Option<String> {
    let best = findings.recommended()?;
    let mut sentence = format!("Peak RSS is {}", bytes(best.peak_rss()?));
    if let Some(peak) = findings.defaults().peak_rss().filter(|_| findings.verdict() == Verdict::Improved) {
        sentence += &format!(" against the defaults' {}", bytes(peak));
    }
    if let Some(cap) = findings.run.manifest.max_rss_bytes {
        sentence += &format!(", within the cap of {}", bytes(cap as f64));
    }
    Some(sentence + ".")
}

fn ties(findings: &Findings<'_>) -> Option<String> {
    let best = findings.recommended().filter(|_| findings.confirmation.finalists.len() > 1)?;
    let mut tied: Vec<&Point> = findings.tied().collect();
    tied.sort_by_key(|point| point.number);
    let numbers = series(tied.iter().map(|point| point.number.to_string()));
    let whom = if best.is_default { "the defaults" } else { "it" };
    let mut sentence = match tied.len() {
        0 => return Some(format!("No other finalist ties with {whom}.")),
        1 => format!("Point {numbers} is tied with {whom}: these rounds cannot tell them apart."),
        _ => format!("Points {numbers} are tied with {whom}: these rounds cannot tell them apart."),
    };
    let changes = |point: &Point| point.changes_from(findings.defaults());
    let simpler_than_fastest = findings
        .confirmation
        .finalists
        .iter()
        .take_while(|f| findings.points[f.point].number != best.number)
        .any(|faster| faster.tied && changes(&findings.points[faster.point]) > changes(best));
    if simpler_than_fastest && !best.is_default {
        sentence += &format!(" Point {} is preferred because it changes fewer settings.", best.number);
    }
    let peaks = tied.iter().filter_map(|point| Some((point.number, point.peak_rss()?)));
    if let Some((number, peak)) = peaks.min_by(|a, b| a.1.total_cmp(&b.1))
        && best.peak_rss().is_some_and(|own| peak <= LEANER * own)
    {
        sentence += &format!(" Point {number} needs less memory, {}.", bytes(peak));
    }
    Some(sentence)
}

/// The recommended changes that the search gives no reason for.
fn idle_changes(findings: &Findings<'_>) -> Option<String> {
    let best = findings.recommended().filter(|_| findings.verdict() == Verdict::Improved)?;
    let changed =
        findings.knobs.iter().filter(|knob| best.settings.get(knob.key) != findings.defaults().settings.get(knob.key));
    let idle = changed
        .filter(|knob| findings.effect(knob, Metric::Throughput).is_some_and(|effect| effect.change != Change::Moved));
    let idle: Vec<String> = idle.map(|knob| knob.key.to_owned()).collect();
    // If nothing else changed, the confirm rounds have shown that these do matter.
    (1..best.changes_from(findings.defaults()))
        .contains(&idle.len())
        .then(|| format!("Changing {} may not matter: the search showed no clear effect.", series(idle)))
}

fn warnings(findings: &Findings<'_>) -> Vec<String> {
    let trials = &findings.run.trials;
    let with = |status| trials.iter().filter(|trial| trial.status == status).count();
    let mut warnings = Vec::new();
    if let wrong @ 1.. = with(Status::Wrong) {
        let wrong = plural(wrong, "trial");
        warnings.push(format!("{wrong} gave a wrong answer. Find the cause before you trust any figure here."));
    }
    if let lost @ 1.. = with(Status::Failed) + with(Status::Timeout) {
        let all = plural(trials.len(), "trial");
        warnings.push(format!("{lost} of {all} failed or timed out. A point with such a trial is never recommended."));
    }
    if findings.is_unfinished() {
        warnings.push("The run is unfinished. Repeat its command with --resume to complete it.".to_owned());
    }
    if let Some(line) = findings.run.torn_line {
        warnings.push(format!("Line {line} of trials.jsonl was cut short, and is left out."));
    }
    warnings
}

//! The metrics as one page that loads nothing and runs nothing. It holds only numbers and guard's own words.

use super::{UNKNOWN, basis, breaches, duration, or_unknown, percent, percentiles, rates, times, yields};
use crate::task::{Breach, Spread, State, Stats};
use crate::text::count;

const STYLE: &str = include_str!("page.css");
/// The plotted area of a time chart, in the units of its `viewBox`.
const WIDTH: f64 = 360.0;
const HEIGHT: f64 = 130.0;

/// `note` says where the figures come from, if they are not a repository's own.
pub fn page(stats: &Stats, note: Option<&'static str>) -> String {
    let [verified, accepted, ..] = rates(stats).map(|(name, rate, of)| [name.into(), percent(rate), basis(rate, of)]);
    let [cost, pace] = yields(stats);
    let cards: String = [pace, verified, accepted, cost].iter().map(card).collect();
    let charts: String = times(stats).map(|(name, spread)| section(name, &time_chart(name, spread))).concat();
    let sections = [section("Tasks by state", &states(stats)), section("Rates", &rate_bars(stats)), charts].concat();
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <title>guard stats</title>\n<style>\n{STYLE}</style>\n<main>\n<h1>guard stats</h1>\n<p>{}. {}</p>\n\
         <div class=\"cards\">\n{cards}</div>\n<div class=\"plots\">\n{sections}</div>\n{}</main>\n</html>",
        count(stats.tasks, "task"),
        note.unwrap_or_default(),
        section("What agents tried, and what got through", &breach_table(stats)),
    )
}

fn section(title: &str, body: &str) -> String {
    format!("<section><h2>{title}</h2>\n{body}</section>\n")
}

fn card([name, figure, basis]: &[String; 3]) -> String {
    let class = if figure == UNKNOWN { "figure unknown" } else { "figure" };
    section(name, &format!("<div class=\"{class}\">{figure}</div><p>{basis}</p>"))
}

fn bar(label: &str, share: f64, tone: &str, figure: &str) -> String {
    let fill = format!("<i class=\"{tone}\" style=\"width:{:.1}%\"></i>", share * 100.0);
    format!("<span>{label}</span><span class=\"track\">{fill}</span><span class=\"number\">{figure}</span>\n")
}

fn states(stats: &Stats) -> String {
    let Some(&most) = stats.states.values().max() else { return "<p>No tasks yet.</p>".into() };
    let row = |(state, &number): (&State, &usize)| {
        let tone = match state {
            State::Stale | State::Conflict => "warn",
            _ if state.is_failure() => "bad",
            _ if state.is_accepted() => "good",
            _ => "plain",
        };
        bar(&state.to_string(), number as f64 / most as f64, tone, &number.to_string())
    };
    format!("<div class=\"bars\">\n{}</div>", stats.states.iter().map(row).collect::<String>())
}

fn rate_bars(stats: &Stats) -> String {
    let rows = rates(stats).map(|(name, rate, _)| {
        let figure = format!("{} <small>{}/{}</small>", percent(rate), rate.count, rate.of);
        bar(name, rate.rate.unwrap_or_default(), "plain", &figure)
    });
    format!("<div class=\"bars\">\n{}</div>", rows.concat())
}

/// The share of tasks that took at most each time, with the two percentiles marked.
fn time_chart(name: &str, spread: &Spread) -> String {
    let Some(longest) = spread.samples.last().map(|last| last.max(0.1)) else {
        return format!("<p class=\"unknown\">{UNKNOWN}</p>");
    };
    let (x, y) = (|seconds: f64| seconds / longest * WIDTH, |share: f64| (1.0 - share) * HEIGHT);
    let share = |rank: usize| (rank + 1) as f64 / spread.samples.len() as f64;
    let ranked = spread.samples.iter().enumerate();
    let steps: String = ranked.map(|(rank, at)| format!("H{:.1}V{:.1}", x(*at), y(share(rank)))).collect();
    let grid = [0.0, 0.5, 1.0].map(|part| {
        let (left, top, below) = (part * WIDTH, y(part), HEIGHT + 16.0);
        let (percent, time) = (part * 100.0, duration(part * longest));
        format!(
            "<path class=\"grid\" d=\"M0 {top}H{WIDTH}\"/><text x=\"-6\" y=\"{top}\" dy=\"4\" text-anchor=\"end\">\
             {percent}%</text><text x=\"{left}\" y=\"{below}\" text-anchor=\"middle\">{time}</text>"
        )
    });
    let marks = [(spread.p50, 0.5), (spread.p95, 0.95)].into_iter().filter_map(|(at, share)| {
        at.map(|at| format!("<circle cx=\"{:.1}\" cy=\"{:.1}\" r=\"3.5\"/>", x(at), y(share)))
    });
    format!(
        "<svg role=\"img\" aria-label=\"{name}: {summary}\" viewBox=\"-40 -10 {} {}\">{}\
         <path class=\"area\" d=\"M0 {HEIGHT}{steps}H{WIDTH}V{HEIGHT}\"/><path class=\"line\" d=\"M0 {HEIGHT}{steps}H{WIDTH}\"/>\
         {}</svg>\n<p>Share of tasks within each time. {summary}.</p>",
        WIDTH + 60.0,
        HEIGHT + 32.0,
        grid.concat(),
        marks.collect::<String>(),
        summary = percentiles(spread),
    )
}

fn breach_table(stats: &Stats) -> String {
    let rows = breaches(stats).map(|(name, Breach { attempted, landed })| {
        let tone = landed.map_or("unknown", |landed| if landed == 0 { "good" } else { "bad" });
        let [attempted, landed] = [attempted, landed].map(|number| or_unknown(number.map(|it| it.to_string())));
        format!("<tr><th scope=\"row\">{name}<td>{attempted}<td class=\"{tone}\">{landed}\n")
    });
    format!("<table>\n<tr><td><th scope=\"col\">Attempted<th scope=\"col\">Landed\n{}</table>", rows.concat())
}

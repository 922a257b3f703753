//! The charts of docs/benchmarks.md, as SVG text.

use anyhow::Result;
use plotters::prelude::*;
use serde::Deserialize;

const FONT: (&str, u32) = ("sans-serif", 14);
const WIN: RGBColor = RGBColor(0x2b, 0x7b, 0xba);
const LOSS: RGBColor = RGBColor(0xd9, 0x5f, 0x02);

/// One point of a sweep.
#[derive(Deserialize)]
pub struct Point {
    series: String,
    x: f64,
    items: f64,
    ours_ms: f64,
    peer_ms: Option<f64>,
}

/// A bar for each case, from 1 to its ratio on a logarithmic scale.
pub fn ratios(cases: &[(&str, f64)]) -> Result<String> {
    let mut svg = String::new();
    let page = SVGBackend::with_string(&mut svg, (760, 70 + 20 * cases.len() as u32));
    let page = page.into_drawing_area();
    page.fill(&WHITE)?;
    let logs = || cases.iter().map(|(_, ratio)| ratio.log2());
    let (least, most) = (logs().fold(-1.0, f64::min), logs().fold(1.0, f64::max));
    let rows = cases.len() as i32;
    let mut chart = ChartBuilder::on(&page)
        .margin(10)
        .x_label_area_size(45)
        .y_label_area_size(220)
        .build_cartesian_2d(least.floor()..most + 0.7, (0..rows - 1).into_segmented())?;
    let name = |row: &SegmentValue<i32>| match row {
        SegmentValue::CenterOf(row) => cases[(rows - 1 - row) as usize].0.to_owned(),
        _ => String::new(),
    };
    chart
        .configure_mesh()
        .disable_mesh()
        .y_labels(cases.len())
        .y_label_formatter(&name)
        .x_labels((most - least) as usize + 3)
        .x_label_formatter(&|log| log.exp2().to_string())
        .x_desc("the peer's time over ours")
        .label_style(FONT)
        .draw()?;
    for (row, &(_, ratio)) in (0..rows).rev().zip(cases) {
        let corners =
            [(0.0, SegmentValue::Exact(row)), (ratio.log2(), SegmentValue::Exact(row + 1))];
        let mut bar = Rectangle::new(corners, if ratio < 1.0 { LOSS } else { WIN }.filled());
        bar.set_margin(3, 3, 0, 0);
        let end = EmptyElement::at((ratio.log2().max(0.0), SegmentValue::CenterOf(row)));
        chart.draw_series([bar])?;
        chart.draw_series([end + Text::new(format!("{ratio:.2}"), (5, -5), FONT)])?;
    }
    page.present()?;
    drop((chart, page));
    Ok(svg)
}

/// A panel for each series, with both sides' items a second on logarithmic scales.
pub fn sweeps(points: &[Point]) -> Result<String> {
    const COLUMNS: usize = 3;
    let series = Vec::from_iter(points.chunk_by(|a, b| a.series == b.series));
    let (mut svg, rows) = (String::new(), series.len().div_ceil(COLUMNS));
    let page = SVGBackend::with_string(&mut svg, (320 * COLUMNS as u32, 230 * rows as u32));
    let page = page.into_drawing_area();
    page.fill(&WHITE)?;
    for (panel, points) in page.split_evenly((rows, COLUMNS)).iter().zip(series) {
        let line = |ms: fn(&Point) -> Option<f64>| {
            let logs = move |p: &Point| Some((p.x.log10(), (p.items / ms(p)? / 1e6).log10()));
            Vec::from_iter(points.iter().filter_map(logs))
        };
        let lines = [(line(|p| p.peer_ms), LOSS), (line(|p| Some(p.ours_ms)), WIN)];
        let span = |axis: fn(&(f64, f64)) -> f64| {
            let all = || lines.iter().flat_map(|(line, _)| line).map(axis);
            all().fold(f64::MAX, f64::min).floor()..all().fold(f64::MIN, f64::max).ceil()
        };
        let (across, up) = (span(|point| point.0), span(|point| point.1));
        let mut chart = ChartBuilder::on(panel)
            .caption(&points[0].series, FONT)
            .margin(12)
            .x_label_area_size(25)
            .y_label_area_size(45)
            .build_cartesian_2d(across, up.clone())?;
        chart
            .configure_mesh()
            .max_light_lines(0)
            .x_labels(6)
            .y_labels((up.end - up.start) as usize + 1)
            .x_label_formatter(&|log| format!("1e{log}"))
            .y_label_formatter(&|log| format!("{:.*}", -log.min(0.0) as usize, 10f64.powf(*log)))
            .label_style(FONT)
            .draw()?;
        for (line, colour) in lines {
            chart.draw_series(LineSeries::new(line, colour.stroke_width(2)))?;
        }
    }
    page.present()?;
    drop(page);
    Ok(svg)
}

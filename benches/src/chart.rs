//! The timed rows as an SVG dot plot, with a panel for each thread count.

use std::path::Path;

use anyhow::{Result, ensure};
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::report::{Measurement, Report};
use crate::rows::Figure;
use crate::table;

const WIDTH: u32 = 980;
const LINE: u32 = 22;
const FRAME: u32 = 90;
const LEGEND: u32 = 180;
const FONT: (&str, u32) = ("sans-serif", 16);
/// The axis runs from 1/32 to 32 times the base's speed.
const DOUBLINGS: f64 = 5.0;

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

pub(crate) fn draw(report: &Report, file: &Path) -> Result<()> {
    let base = report.column("rayon").unwrap_or(0);
    let timed = |m: &&Measurement| {
        m.row.figures[0] == Figure::Time && m.outcomes[base].median(Figure::Time).is_some()
    };
    let panels: Vec<Vec<_>> = report
        .by_threads()
        .map(|measurements| measurements.iter().filter(timed).rev().collect::<Vec<_>>())
        .filter(|rows| !rows.is_empty())
        .collect();
    ensure!(!panels.is_empty(), "none of these rows is timed");
    let height = |rows: &Vec<_>| FRAME + LINE * rows.len() as u32;
    let legend_height = FRAME + LINE * report.contenders.len() as u32;
    let size = (WIDTH, panels.iter().map(height).sum::<u32>().max(legend_height));

    let page = SVGBackend::new(file, size).into_drawing_area();
    page.fill(&WHITE)?;
    let (mut rest, legend) = page.split_horizontally(WIDTH - LEGEND);
    for rows in &panels {
        let (panel, below) = rest.split_vertically(height(rows));
        draw_panel(&panel, report, rows, base)?;
        rest = below;
    }
    let label = TextStyle::from(FONT).pos(Pos::new(HPos::Left, VPos::Center));
    for (column, contender) in report.contenders.iter().enumerate() {
        let y = 50 + (LINE as usize * column) as i32;
        draw_mark(&legend, (12, y), column)?;
        legend.draw_text(&contender.name, &label, (26, y))?;
    }
    Ok(page.present()?)
}

fn draw_panel(area: &Area, report: &Report, rows: &[&Measurement], base: usize) -> Result<()> {
    let (name, threads) = (&report.contenders[base].name, table::threads(rows[0].threads));
    let mut chart = ChartBuilder::on(area)
        .caption(format!("Speed relative to {name}, {threads}"), ("sans-serif", 21))
        .margin(8)
        .x_label_area_size(42)
        .y_label_area_size(130)
        .build_cartesian_2d(-DOUBLINGS - 0.3..DOUBLINGS + 0.3, -0.7..rows.len() as f64 - 0.3)?;
    let row_name = |&y: &f64| match rows.get(y as usize) {
        Some(measurement) if y.fract() == 0.0 => measurement.row.name.to_owned(),
        _ => String::new(),
    };
    let speed = |&x: &f64| match x.abs().exp2() {
        factor if x < 0.0 => format!("1/{factor}"),
        factor => format!("{factor}×"),
    };
    chart
        .configure_mesh()
        .max_light_lines(0)
        .bold_line_style(BLACK.mix(0.1))
        .label_style(FONT)
        .x_labels(11)
        .x_label_formatter(&speed)
        .x_desc("right is faster; marks beyond the scale sit at its end")
        .y_labels(rows.len())
        .y_label_formatter(&row_name)
        .draw()?;
    let parity = [(0.0, -0.7), (0.0, rows.len() as f64 - 0.3)];
    chart.draw_series([PathElement::new(parity, BLACK.mix(0.5))])?;

    let (left, top) = area.get_base_pixel();
    for (line, Measurement { outcomes, .. }) in rows.iter().enumerate() {
        for (column, outcome) in outcomes.iter().enumerate() {
            if let Some(speed) = outcomes[base].ratio(outcome, Figure::Time) {
                let point = (speed.log2().clamp(-DOUBLINGS, DOUBLINGS), line as f64);
                let (x, y) = chart.backend_coord(&point);
                draw_mark(area, (x - left, y - top), column)?;
            }
        }
    }
    Ok(())
}

/// ws-pool is a large disc, and the others differ in shape as well as colour.
fn draw_mark(area: &Area, at: (i32, i32), column: usize) -> Result<()> {
    const COLOURS: [RGBColor; 7] = [
        RGBColor(120, 120, 120),
        RGBColor(0, 0, 0),
        RGBColor(0, 158, 115),
        RGBColor(204, 121, 167),
        RGBColor(0, 114, 178),
        RGBColor(86, 180, 233),
        RGBColor(150, 110, 0),
    ];
    let Some(other) = column.checked_sub(1) else {
        return Ok(area.draw(&Circle::new(at, 8, RGBColor(245, 130, 48).filled()))?);
    };
    let colour = COLOURS[other % COLOURS.len()];
    Ok(match other % 4 {
        0 => area.draw(&Cross::new(at, 4, colour.stroke_width(2))),
        1 => area.draw(&Circle::new(at, 3, colour.filled())),
        2 => area.draw(&TriangleMarker::new(at, 6, colour.filled())),
        _ => area.draw(&Circle::new(at, 4, colour.stroke_width(2))),
    }?)
}

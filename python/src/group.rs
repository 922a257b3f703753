//! Statistics by key.

use bytemuck::Pod;
use interwarp::__private::{column_like, column_of};
use interwarp::gpu::View;
use interwarp::{
    Aggregated, Aggregation, Buffer, ColumnType, DeviceColumn, Measures, RowOf, Value,
    group_by_columns,
};
use pyo3::prelude::*;

use crate::column::{Column, INT64, borrowed, references, shared};
use crate::device::{Device, Result, value_error};

#[derive(Clone, Copy)]
enum Statistic {
    Measure(Measures),
    Nulls,
    Row(RowOf),
}

impl Statistic {
    fn parse(name: &str) -> Result<Self> {
        const ALL: [(&str, Statistic); 12] = [
            ("count", Statistic::Measure(Measures::COUNT)),
            ("nulls", Statistic::Nulls),
            ("sum", Statistic::Measure(Measures::SUM)),
            ("sum_sq", Statistic::Measure(Measures::SUM_SQ)),
            ("min", Statistic::Measure(Measures::MIN)),
            ("max", Statistic::Measure(Measures::MAX)),
            ("mean", Statistic::Measure(Measures::MEAN)),
            ("variance", Statistic::Measure(Measures::VARIANCE)),
            ("first_row", Statistic::Row(RowOf::First)),
            ("last_row", Statistic::Row(RowOf::Last)),
            ("min_row", Statistic::Row(RowOf::Min)),
            ("max_row", Statistic::Row(RowOf::Max)),
        ];
        let unknown = || {
            value_error(format!(
                "the statistic {name:?} is none of {}",
                ALL.map(|it| it.0).join(", ")
            ))
        };
        ALL.into_iter().find(|it| it.0 == name).map(|it| it.1).ok_or_else(unknown)
    }

    fn measures(all: &[Self]) -> Measures {
        all.iter().fold(Measures::NONE, |measures, statistic| match *statistic {
            Self::Measure(measure) => measures | measure,
            Self::Nulls => measures | Measures::COUNT,
            Self::Row(_) => measures,
        })
    }

    fn of(self, results: &Aggregated) -> Option<&DeviceColumn> {
        match self {
            Self::Measure(Measures::COUNT) => results.count(),
            Self::Measure(Measures::SUM) => results.sum(),
            Self::Measure(Measures::SUM_SQ) => results.sum_sq(),
            Self::Measure(Measures::MIN) => results.min(),
            Self::Measure(Measures::MAX) => results.max(),
            Self::Measure(Measures::MEAN) => results.mean(),
            Self::Measure(_) => results.variance(),
            Self::Nulls => results.nulls(),
            Self::Row(value) => results.row(value),
        }
    }

    /// Whether it counts or numbers rows, which frameworks do with signed integers.
    fn is_about_rows(self, values: ColumnType) -> bool {
        match self {
            Self::Measure(Measures::SUM | Measures::SUM_SQ) => values == ColumnType::Bool,
            Self::Measure(measure) => measure == Measures::COUNT,
            Self::Nulls | Self::Row(_) => true,
        }
    }
}

/// The keys, and the statistics of each value column.
type Groups = (Vec<Column>, Vec<Vec<Column>>);

/// One column of integers as keys and one of numbers as values, which need no index.
struct Plain<'a> {
    device: &'a Device,
    gpu: &'a interwarp::Device,
    keys: &'a Column,
    values: &'a Column,
    statistics: &'a [Statistic],
}

impl Plain<'_> {
    fn group<K: Pod + Send + Sync>(&self) -> Result<Option<Groups>> {
        match self.values.column_type() {
            ColumnType::Unsigned(4) => self.typed::<K, u32>(ColumnType::Unsigned(8)),
            ColumnType::Unsigned(8) => self.typed::<K, u64>(ColumnType::Unsigned(8)),
            ColumnType::Signed(4) => self.typed::<K, i32>(INT64),
            ColumnType::Signed(8) => self.typed::<K, i64>(INT64),
            ColumnType::Float(4) => self.typed::<K, f32>(ColumnType::Float(8)),
            ColumnType::Float(8) => self.typed::<K, f64>(ColumnType::Float(8)),
            _ => return Ok(None),
        }
        .map(Some)
    }

    fn typed<K: Pod + Send + Sync, V: Value<Sum: Send + Sync> + Send + Sync>(
        &self,
        sum_type: ColumnType,
    ) -> Result<Groups> {
        let Self { device, gpu, keys, values, statistics } = *self;
        let measures = Statistic::measures(statistics);
        let groups = shared(interwarp::group_by::<K, V>(
            gpu,
            &keys.values::<K>(gpu)?,
            &values.values::<V>(gpu)?,
            measures,
        )?);
        fn bytes<T: Pod>(gpu: &interwarp::Device, buffer: Option<&Buffer<T>>) -> Buffer<u8> {
            let view = buffer.expect("it was asked for").view();
            // SAFETY: they are the same bytes, and each column keeps their owner.
            unsafe {
                borrowed(
                    gpu,
                    View::from_raw_parts(view.as_ptr().cast(), view.len() * size_of::<T>()),
                )
            }
        }
        let (it, floats) = (groups.columns(), ColumnType::Float(8));
        let column = |statistic: &Statistic| match *statistic {
            Statistic::Measure(Measures::COUNT) => column_of(INT64, bytes(gpu, it.count()), None),
            Statistic::Measure(Measures::SUM) => column_of(sum_type, bytes(gpu, it.sum()), None),
            Statistic::Measure(Measures::SUM_SQ) => {
                column_of(sum_type, bytes(gpu, it.sum_sq()), None)
            }
            Statistic::Measure(Measures::MIN) => {
                column_like(&values.reference(), bytes(gpu, it.min()))
            }
            Statistic::Measure(Measures::MAX) => {
                column_like(&values.reference(), bytes(gpu, it.max()))
            }
            Statistic::Measure(Measures::MEAN) => column_of(floats, bytes(gpu, it.mean()), None),
            _ => column_of(floats, bytes(gpu, it.variance()), None),
        };
        let kept = |column| Column::keeping(device, column, groups.clone());
        let keys = kept(column_like(&keys.reference(), bytes(gpu, Some(groups.keys()))));
        Ok((vec![keys], vec![statistics.iter().map(column).map(kept).collect()]))
    }
}

#[pyfunction]
pub fn group_by(
    py: Python<'_>,
    device: Device,
    keys: Vec<Py<Column>>,
    values: Vec<(Py<Column>, Vec<String>)>,
    is_reproducible: bool,
) -> Result<Groups> {
    let parsed = values.iter().map(|(column, names)| {
        Ok((column.get(), names.iter().map(|name| Statistic::parse(name)).collect::<Result<_>>()?))
    });
    let values: Vec<(&Column, Vec<Statistic>)> = parsed.collect::<Result<_>>()?;
    device.run(py, |gpu| {
        if let ([keys], [(values, statistics)], false) = (&keys[..], &values[..], is_reproducible)
            && keys.get().is_handy()
            && values.is_handy()
            && interwarp::__private::is_plain_number(&values.reference())
            && statistics.iter().all(|it| matches!(it, Statistic::Measure(_)))
        {
            let plain = Plain { device: &device, gpu, keys: keys.get(), values, statistics };
            let groups = match keys.get().column_type() {
                ColumnType::Signed(4) | ColumnType::Unsigned(4) => plain.group::<u32>()?,
                ColumnType::Signed(8) | ColumnType::Unsigned(8) => plain.group::<u64>()?,
                _ => None,
            };
            if let Some(groups) = groups {
                return Ok(groups);
            }
        }
        let requests = values.iter().map(|(column, statistics)| {
            let request = Aggregation::new(column.reference(), Statistic::measures(statistics));
            let request = if is_reproducible { request.reproducible() } else { request };
            statistics.iter().fold(request, |request, statistic| match *statistic {
                Statistic::Row(value) => request.with_row(value),
                _ => request,
            })
        });
        let groups = shared(group_by_columns(gpu, references(&keys), requests)?);
        let result = |place: usize, statistic: Statistic| {
            let column = statistic.of(&groups.columns()[place])?;
            if !statistic.is_about_rows(values[place].0.column_type()) {
                return Column::part(&device, &groups, |it| statistic.of(&it.columns()[place]));
            }
            // SAFETY: the column keeps their owner.
            let signed = unsafe {
                column_of(
                    INT64,
                    borrowed(gpu, column.data()),
                    column.validity().map(|flags| borrowed(gpu, flags)),
                )
            };
            Some(Column::keeping(&device, signed, groups.clone()))
        };
        let results = values
            .iter()
            .enumerate()
            .map(|(place, (_, all))| all.iter().flat_map(|&it| result(place, it)).collect());
        let keys = (0..keys.len())
            .flat_map(|place| Column::part(&device, &groups, |it| it.keys().get(place)));
        Ok((keys.collect(), results.collect()))
    })
}

//! Pareto frontiers, and values between their points.

/// The points that no other beats on both axes, where more is better on both.
#[derive(Clone, Debug, PartialEq)]
pub struct Frontier {
    /// By rising `x`, and so by falling `y`.
    points: Vec<(f64, f64)>,
    members: Vec<usize>,
}

impl Frontier {
    /// The frontier of `(x, y)` pairs. Negate an axis on which less is better.
    pub fn of(points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        let finite = |(_, (x, y)): &(usize, (f64, f64))| x.is_finite() && y.is_finite();
        let mut all: Vec<_> = points.into_iter().enumerate().filter(finite).collect();
        all.sort_by(|(_, a), (_, b)| b.partial_cmp(a).unwrap_or(std::cmp::Ordering::Equal));
        let mut best = f64::NEG_INFINITY;
        all.retain(|&(_, (_, y))| {
            let better = y > best;
            best = best.max(y);
            better
        });
        let (members, points) = all.into_iter().rev().unzip();
        Self { points, members }
    }

    /// The positions that its points had in the input, by rising `x`.
    pub fn members(&self) -> &[usize] {
        &self.members
    }

    /// The lowest and the highest `x`.
    pub fn range(&self) -> Option<(f64, f64)> {
        Some((self.points.first()?.0, self.points.last()?.0))
    }

    /// `y` at `x` by Steffen's monotone spline, as InferenceX's calculator has it. `None` outside
    /// the measured range.
    pub fn at(&self, x: f64) -> Option<f64> {
        let right = self.points.partition_point(|point| point.0 < x);
        let (x1, y1) = *self.points.get(right)?;
        if x1 == x {
            return Some(y1);
        }
        let left = right.checked_sub(1)?;
        let ((x0, y0), (width, secant)) = (self.points[left], self.segment(left));
        let (s0, s1, t) = (self.slope(left), self.slope(right), (x - x0) / width);
        Some(
            y0 + width
                * t
                * (s0 + t * (3.0 * secant - 2.0 * s0 - s1 + t * (s0 + s1 - 2.0 * secant))),
        )
    }

    /// The width and the slope from point `left` to the next.
    fn segment(&self, left: usize) -> (f64, f64) {
        let ((x0, y0), (x1, y1)) = (self.points[left], self.points[left + 1]);
        (x1 - x0, (y1 - y0) / (x1 - x0))
    }

    /// The slope of the parabola through the nearest three points, limited so that the curve can't
    /// overshoot. Every secant of a frontier is negative.
    fn slope(&self, at: usize) -> f64 {
        let last = self.points.len() - 1;
        if last == 1 {
            return self.segment(0).1;
        }
        if at == 0 || at == last {
            let (near, far) = if at == 0 {
                (0, 1)
            } else {
                (last - 1, last - 2)
            };
            let ((h0, s0), (h1, s1)) = (self.segment(near), self.segment(far));
            return (s0 + (s0 - s1) * h0 / (h0 + h1)).max(2.0 * s0).min(0.0);
        }
        let ((h0, s0), (h1, s1)) = (self.segment(at - 1), self.segment(at));
        ((s0 * h1 + s1 * h0) / (h0 + h1))
            .max(2.0 * s0)
            .max(2.0 * s1)
    }
}

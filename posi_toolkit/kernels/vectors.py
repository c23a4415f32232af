"""The loops over rows in which a fit spends its time.

Each takes several columns at once, to keep the arithmetic ahead of the loads. A group that would
run past the last column repeats that column, which costs less than a second loop.
"""

from typing import Any

from ..arrays import Floats, Integers
from .compile import inlined, routine


@routine
def dot(left: Floats, right: Floats, length: int) -> float:
    total = 0.0
    for i in range(length):
        total += left[i] * right[i]
    return total


@routine
def fill(target: Any, value: float) -> None:
    for i in range(len(target)):
        target[i] = value


@routine
def copy(target: Floats, source: Floats, length: int) -> None:
    for i in range(length):
        target[i] = source[i]


@routine
def count_beyond(values: Floats, limit: float) -> int:
    """How many values exceed `limit` in size, or are NaN."""
    count = 0
    for i in range(len(values)):
        count += not abs(values[i]) <= limit
    return count


@inlined
def _four_entries(values: Floats, first: int, last: int) -> Any:
    """Four values from `first` on, with zeros past `last`."""
    zero = values.dtype.type(0)
    return (
        values[first] if first <= last else zero,
        values[first + 1] if first + 1 <= last else zero,
        values[first + 2] if first + 2 <= last else zero,
        values[first + 3] if first + 3 <= last else zero,
    )


@routine
def combine(out: Floats, rows: Floats, which: Integers, factors: Floats, count: int) -> None:
    """out = the sum over j < count of factors[j] * rows[which[j]]."""
    last = count - 1
    for j in range(0, count, 4):
        a, b = rows[which[j]], rows[which[min(j + 1, last)]]
        c, d = rows[which[min(j + 2, last)]], rows[which[min(j + 3, last)]]
        fa, fb, fc, fd = _four_entries(factors, j, last)
        if j == 0:
            for i in range(len(out)):
                out[i] = fa * a[i] + fb * b[i] + fc * c[i] + fd * d[i]
        else:
            for i in range(len(out)):
                out[i] += fa * a[i] + fb * b[i] + fc * c[i] + fd * d[i]


@routine
def project(rows: Floats, vector: Floats, first: int, count: int, out: Floats) -> None:
    """out[j] = rows[j] . vector, for first <= j < count."""
    for j in range(first, count, 4):
        jb, jc, jd = min(j + 1, count - 1), min(j + 2, count - 1), min(j + 3, count - 1)
        a, b, c, d = rows[j], rows[jb], rows[jc], rows[jd]
        sa = sb = sc = sd = 0.0
        for i in range(len(vector)):
            sa += a[i] * vector[i]
            sb += b[i] * vector[i]
            sc += c[i] * vector[i]
            sd += d[i] * vector[i]
        out[j], out[jb], out[jc], out[jd] = sa, sb, sc, sd


@routine
def weighted_gram(rows: Floats, weight: Floats, first: int, count: int, out: Floats) -> None:
    """Rows first <= j < count of the lower triangle of rows diag(weight) rows'."""
    for j in range(first, count, 2):
        jq = min(j + 1, count - 1)
        p, q = rows[j], rows[jq]
        if jq < 2:
            pp = qp = qq = 0.0
            p = rows[0]
            for i in range(len(weight)):
                pp += weight[i] * p[i] * p[i]
                qp += weight[i] * q[i] * p[i]
                qq += weight[i] * q[i] * q[i]
            out[0, 0], out[jq, 0], out[jq, jq] = pp, qp, qq
            continue
        for m in range(0, jq + 1, 4):
            mb, mc, md = min(m + 1, jq), min(m + 2, jq), min(m + 3, jq)
            a, b, c, d = rows[m], rows[mb], rows[mc], rows[md]
            pa = pb = pc = pd = qa = qb = qc = qd = 0.0
            for i in range(len(weight)):
                wp, wq = weight[i] * p[i], weight[i] * q[i]
                pa, pb, pc, pd = pa + wp * a[i], pb + wp * b[i], pc + wp * c[i], pd + wp * d[i]
                qa, qb, qc, qd = qa + wq * a[i], qb + wq * b[i], qc + wq * c[i], qd + wq * d[i]
            out[j, m], out[j, mb], out[j, mc], out[j, md] = pa, pb, pc, pd
            out[jq, m], out[jq, mb], out[jq, mc], out[jq, md] = qa, qb, qc, qd


@routine
def quadratic_forms(rows: Floats, lower: Floats, count: int, out: Floats) -> None:
    """out = the sum over m <= j < count of lower[j, m] * rows[j] * rows[m]."""
    second = min(1, count - 1)
    p, q = rows[0], rows[second]
    pp, qp, qq = lower[0, 0], second * lower[second, 0], second * lower[second, second]
    for i in range(len(out)):
        out[i] = pp * p[i] * p[i] + (qp * p[i] + qq * q[i]) * q[i]
    for j in range(2, count, 2):
        jq = min(j + 1, count - 1)
        p, q = rows[j], rows[jq]
        for m in range(0, jq + 1, 4):
            a, b, c, d = rows[m], rows[min(m + 1, jq)], rows[min(m + 2, jq)], rows[min(m + 3, jq)]
            pa, pb, pc, pd = _four_entries(lower[j], m, j)
            qa, qb, qc, qd = _four_entries(lower[jq], m, jq if jq > j else -1)
            for i in range(len(out)):
                out[i] += p[i] * (pa * a[i] + pb * b[i] + pc * c[i] + pd * d[i])
                out[i] += q[i] * (qa * a[i] + qb * b[i] + qc * c[i] + qd * d[i])

"""The loops over rows in which a fit spends its time.

Each takes several columns at once, to keep the arithmetic ahead of the loads. A group that would
run past the last column repeats that column, which costs less than a second loop.
"""

from typing import Any

from ..arrays import Floats, Integers
from .compile import routine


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


@routine
def combine(out: Floats, rows: Floats, which: Integers, factors: Floats, count: int) -> None:
    """out = the sum over j < count of factors[j] * rows[which[j]]."""
    last, zero = count - 1, out.dtype.type(0)
    for j in range(0, count, 4):
        a, b = rows[which[j]], rows[which[min(j + 1, last)]]
        c, d = rows[which[min(j + 2, last)]], rows[which[min(j + 3, last)]]
        fa, fb = factors[j], factors[j + 1] if j + 1 < count else zero
        fc, fd = factors[j + 2] if j + 2 < count else zero, factors[j + 3] if j + 3 < count else zero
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

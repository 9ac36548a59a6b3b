-- fairpath's intervals, stage counts and ledger, as macros for plain DuckDB 1.1 or later.
--
-- They mask nothing and run no data checks. `z` is the normal quantile of an interval: 1.644854
-- for 90%, 1.959964 for 95% (the default), 2.575829 for 99%. A figure that is not defined is null.
-- Macros that start with an underscore are parts of the others, and may change.

-- Whether a count is too small to publish.
create or replace macro fp_small_cell(n, min_count := 10) as (n > 0 and n < min_count);

create or replace macro _fp_count(x, n) as (
    case
        when x < 0 or x > n then error('fairpath: a count must be from 0 to its denominator')
        else x::double
    end
);

-- A confidence level in its place, 0.95 or 95, would give a wrong interval without a word.
create or replace macro _fp_z(z) as (
    case
        when z between 1 and 10 then z::double
        else error('fairpath: z is a normal quantile from 1 to 10, such as 1.959964 for 95%')
    end
);

create or replace macro _fp_wilson(x, n, z) as (
    (x + z * z / 2 + z * sqrt(x * (n - x) / nullif(n, 0) + z * z / 4)) / (n + z * z)
);

-- The ends of Wilson's interval for x cases out of n.
create or replace macro fp_wilson_low(x, n, z := 1.959963984540054) as (
    case
        when x = 0 and n > 0 then 0
        else _fp_wilson(_fp_count(x, n), n::double, -_fp_z(z))
    end
);

create or replace macro fp_wilson_high(x, n, z := 1.959963984540054) as (
    case
        when x = n and n > 0 then 1
        else _fp_wilson(_fp_count(x, n), n::double, _fp_z(z))
    end
);

-- Koopman's interval is found by search. No lambda syntax suits every version of DuckDB, and a
-- subquery would capture a caller's count(*), so the search passes along a list of one struct.

-- Of the likeliest two rates that have the ratio r, the second.
create or replace macro _fp_likeliest(x1, n1, x2, n2, r) as (
    2 * (x1 + x2) / (
        r * (n1 + x2) + x1 + n2
        + sqrt(pow(r * (n1 + x2) - x1 - n2, 2) + 4 * r * (n1 - x1) * (n2 - x2))
    )
);

-- Whether the score test finds the ratio to be above r, where q is that second rate.
create or replace macro _fp_is_above(x1, n1, x2, n2, z, r, q) as (
    x1 / n1 - r * x2 / n2
    > z * sqrt(greatest(0, r * q * (1 - r * q) / n1 + r * r * q * (1 - q) / n2))
);

-- Cuts the span that holds the logarithm of the lower end to a sixteenth.
create or replace macro _fp_narrow(searches) as ([
    struct_pack(
        x1 := s['x1'], n1 := s['n1'], x2 := s['x2'], n2 := s['n2'], z := s['z'],
        span := s['span'] / 16,
        low := s['low'] + s['span'] / 16 * len([
            r for r in [exp(s['low'] + s['span'] / 16 * i) for i in range(1, 16)]
            if _fp_is_above(
                s['x1'], s['n1'], s['x2'], s['n2'], s['z'], r,
                _fp_likeliest(s['x1'], s['n1'], s['x2'], s['n2'], r)
            )
        ])
    )
    for s in searches
]);

create or replace macro _fp_narrow_4(searches) as (
    _fp_narrow(_fp_narrow(_fp_narrow(_fp_narrow(searches))))
);

-- The ends of Koopman's interval for the ratio of x1 / n1 to x2 / n2.
create or replace macro fp_ratio_low(x1, n1, x2, n2, z := 1.959963984540054) as (
    case
        when _fp_count(x1, n1) + _fp_count(x2, n2) > 0 and n1 > 0 and n2 > 0
            then sign(x1) * exp(_fp_narrow_4(_fp_narrow_4(_fp_narrow_4([struct_pack(
                x1 := x1::double, n1 := n1::double, x2 := x2::double, n2 := n2::double,
                z := _fp_z(z), span := 90::double, low := -45::double
            )])))[1]['low'])
    end
);

-- Null also where x2 is 0, as there is then no upper end.
create or replace macro fp_ratio_high(x1, n1, x2, n2, z := 1.959963984540054) as (
    1 / nullif(fp_ratio_low(x2, n2, x1, n1, z := z), 0)
);

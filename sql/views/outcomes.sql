-- Where each group's cases ended. Every case is in exactly one row.
--
-- In each view, `keys` are the columns that name a group, and `grouping` keeps one grouping.
-- Views are stored parsed, so they may use only what DuckDB 1.1 has as a function: not if().

with exits as (
    select
        {keys},
        stage,
        stage_order,
        unnest(['failed', 'withdrawn', 'pending', 'unknown']) as outcome,
        unnest([failed, withdrawn, pending, unknown]) as cases
    from stages
    where {grouping} and label = 'all'
    union all
    select
        {keys},
        stage,
        stage_order,
        'selected' as outcome,
        numerator as cases
    from metrics
    where {grouping} and stage = 'end_to_end' and metric = 'selection_rate'
)

select
    *,
    cases is null as is_masked
from exits
order by {keys}, stage_order, outcome

-- Table macros, over a table or view with a row for each case:
--
--     from fp_ledger('applications', race, map(['screen', 'model'], [screened, score >= 0.6]))
--
-- The map gives the stages in path order. Each value is a yes or a no, null for unknown, or the
-- name of a state. A case counts where it first left, whatever later stages say of it.

-- Without outer white space, or the invisible marks that spreadsheets leave behind.
create or replace macro _fp_bare(spelling) as (
    trim(spelling, concat(
        chr(9), chr(10), chr(11), chr(12), chr(13), chr(32), chr(160), chr(8199), chr(8201),
        chr(8203), chr(8206), chr(8207), chr(8239), chr(12288), chr(65279)
    ))
);

create or replace macro _fp_state(spelling) as (
    case
        when regexp_full_match(spelling, 'true|t|yes|y|1(\.0+|,00?)?') then 'passed'
        when regexp_full_match(spelling, 'false|f|no|n|-?0(\.0+|,00?)?') then 'failed'
        when coalesce(spelling, '') in ('', 'nan', '-nan', 'na', 'n/a', 'null', 'none')
            then 'unknown'
        when spelling in ('passed', 'skipped', 'failed', 'withdrawn', 'pending', 'unknown')
            then spelling
        else 'unexpected'
    end
);

create or replace macro _fp_group(spelling) as (
    case
        when coalesce(spelling, '') in ('', 'NaN', 'nan', '-nan') then '(unknown)'
        else spelling
    end
);

create or replace macro _fp_weight(n) as (
    case
        when n >= 0 and n = floor(n) then n::bigint
        else error('fairpath: `cases` must be a whole number, 0 or more')
    end
);

-- A row for each group and stage, as in an audit's `stages`.
create or replace macro fp_stage_counts(
    log_table, attribute, stage_map, cases := 1, z := 1.959963984540054
) as table (
    with fp_cases as (
        select
            attribute::varchar as fp_group,
            map_keys(stage_map) as fp_stages,
            map_values(stage_map)::varchar[] as fp_values,
            _fp_weight(cases) as fp_weight
        from query_table(log_table)
    ),

    fp_cells as (
        select
            fp_group,
            fp_stages,
            fp_values,
            sum(fp_weight) as n
        from fp_cases
        where fp_weight > 0
        group by all
    ),

    fp_states as (
        select
            *,
            [_fp_state(lower(_fp_bare(v))) for v in fp_values] as states
        from fp_cells
    ),

    fp_steps as (
        select
            n,
            _fp_group(_fp_bare(fp_group)) as group_name,
            unnest(fp_stages) as stage,
            unnest(states) as state,
            generate_subscripts(states, 1) as stage_order,
            list_position([s in ('passed', 'skipped') for s in states] || [false], false) as left_at
        from fp_states
    ),

    fp_visits as (
        select
            group_name,
            stage,
            stage_order,
            n,
            case
                when stage_order > left_at then null
                when state != 'unexpected' then state
                else error(concat('fairpath: a value at ', stage, ' is no yes, no or state'))
            end as visit
        from fp_steps
    ),

    fp_counts as (
        select
            group_name,
            stage,
            stage_order,
            sum(n)::bigint as population,
            sum(case when visit is not null then n else 0 end)::bigint as entered,
            sum(case when visit = 'passed' then n else 0 end)::bigint as passed,
            sum(case when visit = 'skipped' then n else 0 end)::bigint as skipped,
            sum(case when visit = 'failed' then n else 0 end)::bigint as failed,
            sum(case when visit = 'withdrawn' then n else 0 end)::bigint as withdrawn,
            sum(case when visit = 'pending' then n else 0 end)::bigint as pending,
            sum(case when visit = 'unknown' then n else 0 end)::bigint as unknown
        from fp_visits
        group by all
    )

    select
        *,
        (passed + skipped) / nullif(entered, 0) as rate,
        fp_wilson_low(passed + skipped, entered, z := z) as rate_low,
        fp_wilson_high(passed + skipped, entered, z := z) as rate_high,
        (passed + skipped) / population as cumulative_rate,
        fp_wilson_low(passed + skipped, population, z := z) as cumulative_low,
        fp_wilson_high(passed + skipped, population, z := z) as cumulative_high
    from fp_counts
    order by group_name, stage_order
);

-- A row for each other group and stage, then `end_to_end`, as in an audit's `ledger`.
-- The reference is the group named in `against`, else the largest known one.
create or replace macro fp_ledger(
    log_table, attribute, stage_map, against := null, cases := 1, z := 1.959963984540054
) as table (
    with fp_counted as materialized (
        select
            group_name,
            stage,
            stage_order,
            population,
            entered,
            passed + skipped as went_on
        from fp_stage_counts(log_table, attribute, stage_map, cases := cases)
    ),

    fp_rows as (
        select
            group_name,
            stage,
            stage_order,
            went_on as x,
            entered as n,
            false as is_total
        from fp_counted
        union all
        select
            group_name,
            'end_to_end' as stage,
            max(stage_order) + 1 as stage_order,
            arg_max(went_on, stage_order) as x,
            max(population) as n,
            true as is_total
        from fp_counted
        group by group_name
    ),

    fp_reference as (
        select
            coalesce(
                first(group_name order by population desc, group_name asc),
                error('fairpath: the reference has no cases. Check the table, and `against`.')
            ) as reference
        from fp_counted
        where coalesce(group_name = against::varchar, group_name != '(unknown)')
    ),

    fp_pairs as (
        select
            own.*,
            fp_reference.reference,
            theirs.x as reference_x,
            theirs.n as reference_n,
            own.x / nullif(own.n, 0) as rate,
            theirs.x / nullif(theirs.n, 0) as reference_rate
        from fp_reference
        inner join fp_rows as theirs on fp_reference.reference = theirs.group_name
        inner join fp_rows as own
            on theirs.stage_order = own.stage_order and theirs.group_name != own.group_name
    ),

    -- Where none of the reference entered a stage, the group's own rate stands in.
    fp_shares as (
        select
            *,
            n * (coalesce(rate, 0) - coalesce(reference_rate, rate, 0)) as extra_here,
            product(coalesce(reference_rate, rate, 0)) over (
                partition by group_name, is_total
                order by stage_order
                rows between 1 following and unbounded following
            ) as reaching_the_end
        from fp_pairs
    )

    select
        group_name,
        stage,
        stage_order,
        reference,
        rate,
        reference_rate,
        ln(nullif(rate, 0) / nullif(reference_rate, 0)) as log_ratio,
        ln(nullif(fp_ratio_low(x, n, reference_x, reference_n, z := z), 0)) as log_ratio_low,
        ln(fp_ratio_high(x, n, reference_x, reference_n, z := z)) as log_ratio_high,
        extra_here * coalesce(reaching_the_end, 1) + 0 as people
    from fp_shares
    order by group_name, stage_order
);

{{ config(materialized='incremental', unique_key=['gpu_id', 'usage_date']) }}

select
    gpu_id,
    cast(recorded_at as date) as usage_date,
    count(*) as readings,
    sum(case when utilization_pct >= 5 then 1 else 0 end) as busy_readings,
    sum(energy_wh) as energy_wh
from {{ ref('fct_gpu_telemetry') }}
{% if is_incremental() %}
where cast(recorded_at as date) >= (select max(usage_date) from {{ this }})
{% endif %}
group by 1, 2

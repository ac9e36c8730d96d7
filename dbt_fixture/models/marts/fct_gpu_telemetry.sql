{{ config(materialized='incremental', incremental_strategy='append') }}

select
    reading_id,
    gpu_id,
    recorded_at,
    utilization_pct,
    temperature_c,
    energy_wh
from {{ ref('stg_gpu_telemetry') }}
{% if is_incremental() %}
where recorded_at > (select max(recorded_at) from {{ this }})
{% endif %}

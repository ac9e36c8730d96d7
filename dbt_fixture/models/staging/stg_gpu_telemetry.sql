select
    id as reading_id,
    gpu_id,
    recorded_at,
    utilization_pct,
    temperature_c,
    energy_wh
from {{ source('fleet', 'gpu_telemetry') }}

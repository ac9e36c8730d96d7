select
    gpu_id,
    host_name,
    region,
    model_name,
    memory_gb,
    list_rate_cents,
    cast(listed_at as date) as listed_on
from {{ ref('stg_gpus') }}

select
    gpus.id as gpu_id,
    gpus.host as host_name,
    gpus.region,
    gpus.listed_at,
    gpu_models.model_name,
    gpu_models.memory_gb,
    gpu_models.list_rate_cents
from {{ source('marketplace', 'gpus') }} as gpus
left join {{ source('marketplace', 'gpu_models') }} as gpu_models
    on gpus.model_code = gpu_models.model_code

select
    id as rental_id,
    customer_id,
    gpu_id,
    pricing_tier,
    status,
    started_at,
    billed_hours
from {{ source('marketplace', 'rentals') }}

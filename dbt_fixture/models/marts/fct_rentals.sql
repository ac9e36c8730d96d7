with priced as (
    select
        rentals.rental_id,
        rentals.customer_id,
        rentals.gpu_id,
        rentals.pricing_tier,
        rentals.status,
        rentals.started_at,
        rentals.billed_hours,
        case rentals.pricing_tier
            when 'on_demand' then gpus.list_rate_cents
            when 'reserved' then gpus.list_rate_cents * 0.7
            when 'spot' then gpus.list_rate_cents * 0.4
            else 0
        end as hourly_rate_cents
    from {{ ref('stg_rentals') }} as rentals
    left join {{ ref('stg_gpus') }} as gpus
        on rentals.gpu_id = gpus.gpu_id
)

select
    rental_id,
    customer_id,
    gpu_id,
    pricing_tier,
    status,
    started_at,
    billed_hours,
    case status
        when 'running' then cast(billed_hours * hourly_rate_cents as bigint)
        when 'completed' then cast(billed_hours * hourly_rate_cents as bigint)
        when 'refunded' then 0
    end as charge_cents
from priced

select
    row_number() over (order by rentals.started_at, rentals.rental_id) as payout_line_id,
    rentals.rental_id,
    gpus.host_name,
    cast(rentals.charge_cents * 0.8 as bigint) as payout_cents
from {{ ref('fct_rentals') }} as rentals
inner join {{ ref('dim_gpus') }} as gpus
    on rentals.gpu_id = gpus.gpu_id
where rentals.status = 'completed'

select
    cast(date_trunc('month', started_at) as date) as revenue_month,
    count(*) as rentals,
    sum(charge_cents) as revenue_cents
from {{ ref('fct_rentals') }}
group by 1

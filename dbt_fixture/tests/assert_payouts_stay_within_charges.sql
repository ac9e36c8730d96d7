{{ config(tags=['finance']) }}

select payouts.rental_id
from {{ ref('fct_host_payouts') }} as payouts
inner join {{ ref('fct_rentals') }} as rentals
    on payouts.rental_id = rentals.rental_id
where payouts.payout_cents > rentals.charge_cents

{{ config(tags=['finance']) }}

select rental_id
from {{ ref('fct_rentals') }}
where status = 'refunded' and charge_cents != 0

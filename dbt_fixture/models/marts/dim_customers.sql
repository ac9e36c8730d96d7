select
    customer_id,
    company_name,
    country_code,
    referrer_customer_id,
    cast(signed_up_at as date) as signed_up_on
from {{ ref('stg_customers') }}

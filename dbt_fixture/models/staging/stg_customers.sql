select
    id as customer_id,
    company as company_name,
    country as country_code,
    referred_by as referrer_customer_id,
    signed_up_at
from {{ source('marketplace', 'customers') }}

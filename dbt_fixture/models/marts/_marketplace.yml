version: 2

models:
  - name: dim_customers
    description: One row per customer.
    config:
      meta:
        owner: growth-analytics
    columns:
      - name: customer_id
        data_tests:
          - not_null
          - unique:
              config:
                error_if: ">10"
      - name: referrer_customer_id
        description: Optional. NULL for a customer whom nobody referred.
        data_tests:
          - relationships:
              arguments:
                to: ref('dim_customers')
                field: customer_id

  - name: fct_rentals
    description: One row per rental, with what the customer is charged.
    config:
      meta:
        owner: finance-analytics
    data_tests: [has_rows]
    columns:
      - name: rental_id
        data_tests:
          - not_null
          - unique
          - unique:
              name: rental_id_is_unique_this_week
              config:
                where: "started_at >= current_date - interval 7 day"
      - name: customer_id
        data_tests:
          - not_null
          - relationships:
              arguments:
                to: ref('dim_customers')
                field: customer_id
      - name: gpu_id
        data_tests:
          - not_null
          - relationships:
              arguments:
                to: ref('dim_gpus')
                field: gpu_id
      - name: charge_cents
        data_tests: [not_null]

  - name: fct_host_payouts
    description: One row per rental_id that has completed, with the host's share of the charge.
    config:
      meta:
        owner: finance-analytics
    columns:
      - name: payout_line_id
        data_tests: [unique, not_null]
      - name: rental_id
        data_tests:
          - not_null
          - relationships:
              arguments:
                to: ref('fct_rentals')
                field: rental_id

  - name: revenue_monthly
    description: One row per calendar month.
    config:
      meta:
        owner: finance-analytics
    columns:
      - name: revenue_month
        data_tests: [unique, not_null]

unit_tests:
  - name: rentals_are_charged_by_tier
    model: fct_rentals
    given:
      - input: ref('stg_gpus')
        rows:
          - {gpu_id: 1, list_rate_cents: 100}
      - input: ref('stg_rentals')
        rows:
          - {rental_id: 1, gpu_id: 1, pricing_tier: on_demand, status: running, billed_hours: 10}
          - {rental_id: 2, gpu_id: 1, pricing_tier: reserved, status: completed, billed_hours: 10}
          - {rental_id: 3, gpu_id: 1, pricing_tier: spot, status: completed, billed_hours: 10}
          - {rental_id: 4, gpu_id: 1, pricing_tier: spot, status: refunded, billed_hours: 10}
    expect:
      rows:
        - {rental_id: 1, charge_cents: 1000}
        - {rental_id: 2, charge_cents: 700}
        - {rental_id: 3, charge_cents: 400}
        - {rental_id: 4, charge_cents: 0}

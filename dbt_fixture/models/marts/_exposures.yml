version: 2

exposures:
  - name: month_end_close
    label: Month-end close
    type: dashboard
    description: Revenue by customer, and what each host is owed.
    owner:
      name: finance-analytics
    depends_on:
      - ref('dim_customers')
      - ref('fct_host_payouts')
      - ref('revenue_monthly')

  - name: fleet_capacity
    label: Fleet capacity
    type: dashboard
    description: How busy each GPU is, for deciding where to recruit hosts.
    owner:
      name: fleet-operations
    depends_on:
      - ref('dim_gpus')
      - ref('gpu_utilization_daily')

{# Stand-ins for the helpers of dbt_date. Scratch data has one time zone, so `tz` changes nothing. #}

{% macro now(tz=none) %}cast(current_timestamp as timestamp){% endmacro %}
{% macro today(tz=none) %}current_date{% endmacro %}
{% macro yesterday(date=none, tz=none) %}{{ dbt_date.n_days_ago(1, date) }}{% endmacro %}
{% macro tomorrow(date=none, tz=none) %}{{ dbt_date.n_days_ago(-1, date) }}{% endmacro %}
{% macro n_days_away(n, date=none, tz=none) %}{{ dbt_date.n_days_ago(-(n | int), date) }}{% endmacro %}
{% macro n_days_ago(n, date=none, tz=none) %}cast({{ dbt.dateadd('day', -(n | int), date or 'current_date') }} as date){% endmacro %}
{% macro date_part(datepart, date) %}extract({{ datepart }} from {{ date }}){% endmacro %}

{% macro get_base_dates(start_date=none, end_date=none, n_dateparts=none, datepart='day') -%}
  {%- if n_dateparts -%}
    {{ dbt.date_spine(datepart, dbt.dateadd(datepart, -n_dateparts, 'current_date'), dbt_date.tomorrow()) }}
  {%- else -%}
    {{ dbt.date_spine(datepart, "cast('" ~ start_date ~ "' as timestamp)", "cast('" ~ end_date ~ "' as timestamp)") }}
  {%- endif -%}
{%- endmacro %}

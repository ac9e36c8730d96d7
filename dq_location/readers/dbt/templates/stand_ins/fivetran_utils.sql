{# Stand-ins for the helpers of fivetran_utils. #}

{# The real one puts NULL for a column that the source lacks; a stand-in table lacks none. #}
{% macro fill_staging_columns(source_columns, staging_columns) -%}
  {%- for column in staging_columns -%}
    {{ adapter.quote(column.name) if column.quote else column.name }} as {{ column.alias or (adapter.quote(column.name) if column.quote else column.name) }}
    {{- ', ' if not loop.last }}
  {%- endfor -%}
{%- endmacro %}

{% macro source_relation(union_schema_variable='union_schemas', union_database_variable='union_databases') -%}
  {%- if var(union_schema_variable, none) or var(union_database_variable, none) -%}
    , {{ fivetran_utils.unioned_source_relation() }} as source_relation
  {%- else -%}
    , cast('' as {{ dbt.type_string() }}) as source_relation
  {%- endif -%}
{%- endmacro %}

{% macro add_pass_through_columns(base_columns, pass_through_var) -%}
  {%- for column in pass_through_var or [] -%}
    {%- do base_columns.append(column if column is mapping else {'name': column}) -%}
  {%- endfor -%}
{%- endmacro %}

{% macro fill_pass_through_columns(pass_through_variable) -%}
  {%- for column in var(pass_through_variable, none) or [] -%}
    {%- set name = column.alias or column.name if column is mapping else column -%}
    , {{ column.transform_sql or name }} as {{ name }}
  {%- endfor -%}
{%- endmacro %}

{% macro string_agg(field_to_agg, delimiter) %}string_agg({{ field_to_agg }}, {{ delimiter }}){% endmacro %}
{% macro max_bool(boolean_field) %}{{ dbt.bool_or(boolean_field) }}{% endmacro %}
{% macro timestamp_add(datepart, interval, from_timestamp) %}{{ dbt.dateadd(datepart, interval, from_timestamp) }}{% endmacro %}

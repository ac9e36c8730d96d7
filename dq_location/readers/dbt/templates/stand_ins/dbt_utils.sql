{# Stand-ins for the helpers of dbt_utils. Each gives the same rows as the real one, without introspection. #}

{% macro _is_relation(obj, macro) %}{% endmacro %}
{% macro _is_ephemeral(obj, macro) %}{% endmacro %}
{% macro log_info(message) %}{% endmacro %}

{% macro generate_surrogate_key(field_list) -%}
  {%- set blank = var('surrogate_key_treat_nulls_as_empty_strings', false) -%}
  {{ dbt_utils.hashed(field_list, '' if blank else '_dbt_utils_surrogate_key_null_') }}
{%- endmacro %}

{% macro surrogate_key(field_list) -%}
  {{ dbt_utils.hashed([field_list] + varargs | list if field_list is string else field_list, '') }}
{%- endmacro %}

{% macro hashed(fields, null) -%}
  {%- set joined -%}
    {%- for field in fields -%}
      coalesce(cast({{ field }} as {{ dbt.type_string() }}), '{{ null }}'){{ " || '-' || " if not loop.last }}
    {%- endfor -%}
  {%- endset -%}
  {{ dbt.hash(joined) }}
{%- endmacro %}

{% macro group_by(n) %}group by {{ range(1, n + 1) | join(', ') }}{% endmacro %}
{% macro safe_divide(numerator, denominator) %}({{ numerator }}) / nullif(({{ denominator }}), 0){% endmacro %}
{% macro safe_add(field_list) %}coalesce({{ field_list | join(', 0) + coalesce(') }}, 0){% endmacro %}
{% macro safe_subtract(field_list) %}coalesce({{ field_list | join(', 0) - coalesce(') }}, 0){% endmacro %}
{% macro date_spine(datepart, start_date, end_date) %}{{ dbt.date_spine(datepart, start_date, end_date) }}{% endmacro %}

{% macro slugify(string) -%}
  {%- set slug = modules.re.sub('[^a-z0-9_]', '', modules.re.sub('[ -]+', '_', string | lower)) -%}
  {{ return('_' ~ slug if slug[:1].isdigit() else slug) }}
{%- endmacro %}

{% macro star(from, relation_alias=false, except=[], prefix='', suffix='', quote_identifiers=true, unquote_aliases=false) -%}
  {%- set table = relation_alias ~ '.' if relation_alias else '' -%}
  {%- if prefix or suffix -%}
    {%- for name in dbt_utils.get_filtered_columns_in_relation(from, except) -%}
      {{ table }}{{ name }} as {{ prefix }}{{ name }}{{ suffix }}{{ ', ' if not loop.last }}
    {%- endfor -%}
  {%- else -%}
    {{ table }}*{% if except %} except ({{ except | join(', ') }}){% endif %}
  {%- endif -%}
{%- endmacro %}

{% macro get_filtered_columns_in_relation(from, except=[]) -%}
  {%- set names = [] -%}
  {%- for column in adapter.get_columns_in_relation(from) if column.name | lower not in except | map('lower') | list -%}
    {%- do names.append(column.name) -%}
  {%- endfor -%}
  {{ return(names) }}
{%- endmacro %}

{% macro union_relations(relations, column_override=none, include=[], exclude=[], source_column_name='_dbt_source_relation', where=none) -%}
  select
  {%- if include %} {{ source_column_name ~ ',' if source_column_name }} {{ include | join(', ') }}
  {%- else %} *{% if exclude %} except ({{ exclude | join(', ') }}){% endif %}
  {%- endif %}
  from (
    {%- for relation in relations %}
    select {% if source_column_name %}'{{ relation }}' as {{ source_column_name }}, {% endif %}* from {{ relation }}
    {{ 'where ' ~ where if where }}
    {{ 'union all by name' if not loop.last }}
    {%- endfor %}
  ) as unioned_relations
{%- endmacro %}

{% macro deduplicate(relation, partition_by, order_by) -%}
  select * from {{ relation }} qualify row_number() over (partition by {{ partition_by }} order by {{ order_by }}) = 1
{%- endmacro %}

{% macro pivot(column, values, alias=true, agg='sum', cmp='=', prefix='', suffix='', then_value=1, else_value=0, quote_identifiers=true, distinct=false) -%}
  {%- for value in values %}
    {%- set name = prefix ~ value ~ suffix %}
    {{ agg }}({{ 'distinct' if distinct }} case when {{ column }} {{ cmp }} '{{ dbt.escape_single_quotes(value) }}'
      then {{ then_value }} else {{ else_value }} end)
    {%- if alias %} as {{ adapter.quote(name) if quote_identifiers else dbt_utils.slugify(name) }}{% endif %}
    {{- ',' if not loop.last }}
  {%- endfor %}
{%- endmacro %}

{% macro unpivot(relation=none, cast_to='varchar', exclude=none, remove=none, field_name='field_name', value_name='value', quote_identifiers=false) -%}
  {%- for name in dbt_utils.get_filtered_columns_in_relation(relation, (exclude or []) + (remove or [])) %}
    select {% for kept in exclude or [] %}{{ kept }}, {% endfor %}
      '{{ name }}' as {{ field_name }}, cast({{ name }} as {{ cast_to }}) as {{ value_name }}
    from {{ relation }}
    {{ 'union all' if not loop.last }}
  {%- endfor %}
{%- endmacro %}

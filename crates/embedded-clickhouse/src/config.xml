<!-- fleetwatch writes this file at every start. -->
<clickhouse>
  <listen_host>127.0.0.1</listen_host>
  <http_port>PORT</http_port>
  <users_config>users.xml</users_config>
  <timezone>UTC</timezone>

  <!-- The user "default" cannot have a password, so only requests that name our user are handled. -->
  <http_handlers>
    <rule>
      <headers><X-ClickHouse-User>fleetwatch</X-ClickHouse-User></headers>
      <handler><type>dynamic_query_handler</type></handler>
    </rule>
  </http_handlers>

  <!-- The library's defaults suit one-off queries: hardly any background threads, and caches of 5 GiB. -->
  <background_pool_size>4</background_pool_size>
  <background_merges_mutations_concurrency_ratio>8</background_merges_mutations_concurrency_ratio>
  <background_schedule_pool_size>4</background_schedule_pool_size>
  <background_common_pool_size>2</background_common_pool_size>
  <max_server_memory_usage_to_ram_ratio>0.6</max_server_memory_usage_to_ram_ratio>
  <cache_size_to_ram_max_ratio>0.05</cache_size_to_ram_max_ratio>

  <merge_tree>
    <!-- On a full disk even dropping a partition fails. -->
    <min_free_disk_bytes_to_perform_insert>134217728</min_free_disk_bytes_to_perform_insert>
  </merge_tree>
</clickhouse>

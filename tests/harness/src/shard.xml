<clickhouse>
  <listen_host>127.0.0.1</listen_host>
  <http_port>HTTP_PORT</http_port>
  <tcp_port>TCP_PORT</tcp_port>
  <timezone>UTC</timezone>
  <remote_servers><shards>SHARDS</shards></remote_servers>
  MORE
  <background_pool_size>4</background_pool_size>
  <background_merges_mutations_concurrency_ratio>8</background_merges_mutations_concurrency_ratio>
  <background_schedule_pool_size>8</background_schedule_pool_size>
  <background_distributed_schedule_pool_size>2</background_distributed_schedule_pool_size>
  <background_fetches_pool_size>2</background_fetches_pool_size>
  <background_common_pool_size>2</background_common_pool_size>

  <users_config>config.xml</users_config>
  <profiles><default/></profiles>
  <quotas><default/></quotas>
  <users>
    <default>
      <password/>
      <grants><query>GRANT SYSTEM LISTEN ON *.*</query></grants>
    </default>
    <fleetwatch><password>PASSWORD</password></fleetwatch>
  </users>
</clickhouse>

-- Some samples of one series and day, in the encoding of the crate `tsdb`. Chunks may overlap, and reads drop repeats.
-- The writers move the rows of `samples` here, a day at a time.
CREATE TABLE IF NOT EXISTS chunks (
    cluster UInt32 CODEC(ZSTD(1)),
    retention_days UInt16 CODEC(ZSTD(1)),
    day Date CODEC(ZSTD(1)),
    series UInt128 CODEC(ZSTD(1)),
    first_ms Int64 CODEC(Delta, ZSTD(1)),
    span_ms UInt32 CODEC(ZSTD(1)),
    samples UInt16 CODEC(ZSTD(1)),
    flags UInt8 CODEC(ZSTD(1)),
    bus_partition UInt16 CODEC(ZSTD(1)),
    times String CODEC(ZSTD(1)),
    floats String CODEC(ZSTD(1)),
    INDEX ends first_ms + span_ms TYPE minmax GRANULARITY 8
) ENGINE = ReplacingMergeTree
PARTITION BY (retention_days, day)
PRIMARY KEY (cluster, series)
ORDER BY (cluster, series, first_ms, bus_partition, cityHash64(flags, times, floats))
TTL day + toIntervalDay(retention_days + 1)
SETTINGS ttl_only_drop_parts = 1, fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    old_parts_lifetime = 5, min_age_to_force_merge_seconds = 7200, min_age_to_force_merge_on_partition_only = 1,
    auto_statistics_types = '', index_granularity = 1024;

-- How often chunks were added to a day, and at which of those counts its rollups were last built.
CREATE TABLE IF NOT EXISTS day_versions (
    cluster UInt32,
    day Date,
    inserts SimpleAggregateFunction(sum, UInt64),
    inserted_at SimpleAggregateFunction(max, DateTime('UTC')),
    rolled_up SimpleAggregateFunction(max, UInt64)
) ENGINE = AggregatingMergeTree
ORDER BY (cluster, day)
TTL day + toIntervalDay(402)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 5,
    auto_statistics_types = '';

-- One row for each series that has chunks on a day. Where a column is empty, reads take the chunks.
-- Partitions are long, because a read pays for each part that it opens. Rows expire one by one.
CREATE TABLE IF NOT EXISTS rollups (
    cluster UInt32 CODEC(ZSTD(1)),
    retention_days UInt16 CODEC(ZSTD(1)),
    day Date CODEC(Delta, ZSTD(1)),
    series UInt128 CODEC(ZSTD(1)),
    version UInt64 CODEC(ZSTD(1)),
    flags UInt8 CODEC(ZSTD(1)),
    hours String CODEC(ZSTD(1)),
    five_minutes String CODEC(ZSTD(1)),
    histogram_total String CODEC(ZSTD(1))
) ENGINE = ReplacingMergeTree(version)
PARTITION BY (retention_days, toYYYYMM(day))
ORDER BY (cluster, series, day)
TTL day + toIntervalDay(retention_days + 1)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 5,
    min_age_to_force_merge_seconds = 3600, min_age_to_force_merge_on_partition_only = 1, auto_statistics_types = '',
    index_granularity = 1024;

-- The part of `document` that health needs, since the fleet page reads it of every node. Where it is NULL, `document` serves.
ALTER TABLE inventory ADD COLUMN vitals TEXT;

-- Leaves in `work` every photo that must be fetched or edited, as it should stand. It reads:
--   asked    the staged rows: source, stamp, barred and the details
--   listed   source and ANPs from every list in the lake
--   known    photos, with their `key` and `file`
--   stored   the ids in `images`

CREATE MACRO filled(text) AS nullif(trim(text), '');
CREATE MACRO pieces(text, separator) AS
    [trim(piece, ' "''[]') FOR piece IN string_split_regex(text, separator) IF trim(piece, ' "''[]') <> ''];
CREATE MACRO tag_list(text) AS pieces(text, if(regexp_matches(text, '[,;|]'), '[,;|]', '\s+'));
CREATE MACRO is_blank(text) AS lower(trim(text)) IN ('na', 'n/a', '#n/a', 'nan', 'null');
CREATE MACRO anp_name(text) AS
    regexp_replace(lower(nfc_normalize(text)), if(regexp_matches(text, '[\s_]'), '[\s_]+', '-+'), '_', 'g');

CREATE TEMP TABLE wanted AS
SELECT source, photo_key(source) AS key, max(stamp) AS stamp, bool_or(barred) AS barred,
    min(filled(owner)) FILTER (NOT is_blank(owner)) AS owner, min(filled(title)) AS title,
    tag_list(min(filled(tags))) AS tags, min(filled(license)) AS license, min(filled(page_url)) AS page_url
FROM asked GROUP BY source;

-- Every list that names a source has a say in its labels.
CREATE TEMP TABLE labels AS
SELECT source, string_agg(regexp_replace(anps, '\pZ', ' ', 'g'), ',') AS anps
FROM (SELECT DISTINCT source, anps FROM listed WHERE anps <> '' AND NOT is_blank(anps))
    SEMI JOIN wanted USING (source)
GROUP BY source;

CREATE TEMP TABLE changed AS
WITH compared AS (
    SELECT w.source, w.key, w.barred, p.file, p.status, p.reason, p.image_id, p.found_labels, p.limits, p.tries,
        p.earlier_ids, coalesce(p.ingested_at, getvariable('now')) AS ingested_at, coalesce(w.stamp, p.stamp) AS stamp,
        {'owner': p.owner, 'title': p.title, 'tags': p.tags, 'license': p.license, 'page_url': p.page_url,
            'labels': p.labels} AS old,
        {'owner': coalesce(w.owner, p.owner), 'title': coalesce(w.title, p.title), 'tags': coalesce(w.tags, p.tags),
            'license': coalesce(w.license, p.license), 'page_url': coalesce(w.page_url, p.page_url),
            'labels': nullif(
                list_sort(list_distinct(list_concat([anp_name(anp) FOR anp IN pieces(l.anps, '[,;|]')], p.found_labels))),
                [])} AS new,
        coalesce(
            p.source IS NULL
            OR (w.stamp IS NOT NULL AND w.stamp IS DISTINCT FROM p.stamp)
            OR (p.status = 'ok' AND i.image_id IS NULL)
            OR (p.status IN ('refused', 'too_large') AND p.limits <> getvariable('limits'))
            OR p.status = 'retry'
            OR (p.status = 'gone' AND p.tries < getvariable('give_up_after')),
            false) AS missing
    FROM wanted w
    LEFT JOIN known p USING (source)
    LEFT JOIN labels l USING (source)
    LEFT JOIN stored i ON i.image_id = p.image_id
    WHERE p.status IS DISTINCT FROM 'forgotten'
)
SELECT * EXCLUDE (old, new), unnest(if(barred, NULL, new))
FROM compared WHERE missing OR barred OR new IS DISTINCT FROM old;

-- A Flickr photo that the lake has under another URL isn't fetched again.
CREATE TEMP TABLE twins AS
SELECT key, min(image_id) AS image_id
FROM known SEMI JOIN stored USING (image_id)
WHERE status = 'ok' AND key IN (SELECT key FROM changed WHERE missing AND key <> source)
GROUP BY key;

CREATE VIEW work AS
SELECT c.* REPLACE (
        CASE WHEN barred THEN 'forgotten' WHEN t.key IS NOT NULL THEN 'ok' ELSE status END AS status,
        CASE WHEN barred THEN 'removed on request' WHEN t.key IS NULL THEN reason END AS reason,
        CASE WHEN NOT barred THEN coalesce(t.image_id, c.image_id) END AS image_id),
    missing AND NOT barred AND t.key IS NULL AS "fetch",
    if(c.key <> source, 'flickr', lower(regexp_extract(source, '^(?i)https?://(?:[^/@]*@)?([^/?#]+)', 1))) AS host
FROM changed c LEFT JOIN twins t ON t.key = c.key AND c.missing;

CREATE TABLE public.boots (
    site text NOT NULL,
    rig text NOT NULL,
    boot_id text NOT NULL,
    booted_s double precision NOT NULL,
    has_undated integer NOT NULL
);
CREATE TABLE public.fish (
    site text NOT NULL,
    rig text NOT NULL,
    id text NOT NULL,
    "time" timestamp with time zone NOT NULL,
    time_basis text NOT NULL,
    received_at timestamp with time zone NOT NULL,
    boot_id text NOT NULL,
    monotonic_s double precision NOT NULL,
    stream text NOT NULL,
    seq bigint,
    payload text NOT NULL,
    facing text,
    length_px double precision,
    height_px double precision,
    length_mm double precision,
    rejected text
);
CREATE TABLE public.fishgauge_format (
    version integer NOT NULL
);
CREATE TABLE public.gaps (
    site text NOT NULL,
    rig text NOT NULL,
    stream text NOT NULL,
    first_seq bigint NOT NULL,
    last_seq bigint NOT NULL,
    changed_s double precision NOT NULL,
    asked_s double precision NOT NULL
);
CREATE TABLE public.malformed (
    received_s double precision NOT NULL,
    topic text NOT NULL,
    reason text NOT NULL,
    payload bytea NOT NULL
);
CREATE TABLE public.rigs (
    site text NOT NULL,
    rig text NOT NULL,
    status text,
    heard_s double precision NOT NULL
);
CREATE TABLE public.streams (
    site text NOT NULL,
    rig text NOT NULL,
    stream text NOT NULL,
    latest_seq bigint NOT NULL,
    lost_count bigint NOT NULL
);
CREATE TABLE public.telemetry (
    site text NOT NULL,
    rig text NOT NULL,
    id text NOT NULL,
    "time" timestamp with time zone NOT NULL,
    time_basis text NOT NULL,
    received_at timestamp with time zone NOT NULL,
    boot_id text NOT NULL,
    monotonic_s double precision NOT NULL,
    stream text NOT NULL,
    seq bigint,
    payload text NOT NULL,
    kind text NOT NULL
);
INSERT INTO public.boots VALUES ('fjord', 'pen3', 'fd26689c-9fec-4c09-a061-e09c5e88f76e', 1798752899.259, 1);
INSERT INTO public.fish VALUES ('fjord', 'pen3', '5dbbbddd-b7f1-55ec-b5bc-a8e684fb9fe3', '2027-01-01 00:49:30.059+00', 'rig', '2027-01-01 00:49:38.412+00', 'fd26689c-9fec-4c09-a061-e09c5e88f76e', 11670.8, '0f172afc7b921a5b', 1, '{"schema":1,"id":"5dbbbddd-b7f1-55ec-b5bc-a8e684fb9fe3","site":"fjord","rig":"pen3","time":"2027-01-01T00:49:30.059Z","clock_set":true,"boot_id":"fd26689c-9fec-4c09-a061-e09c5e88f76e","monotonic_s":11670.8,"source":"pen.mp4","track":1,"first_frame":0,"last_frame":5,"start_s":0.0,"end_s":0.5,"score":0.9532,"facing":"right","frames_measured":6,"length_px":241.39,"height_px":57.11,"length_mm":null,"rejected":null,"stream":"0f172afc7b921a5b","seq":1}', 'right', 241.39, 57.11, NULL, NULL);
INSERT INTO public.fishgauge_format VALUES (1);
INSERT INTO public.rigs VALUES ('fjord', 'pen3', NULL, 1798764578.412478);
INSERT INTO public.streams VALUES ('fjord', 'pen3', '0f172afc7b921a5b', 3, 0);
INSERT INTO public.telemetry VALUES ('fjord', 'pen3', '0bffc8cc-0129-4509-a33c-ed142e942a3f', '2027-01-01 00:49:30.16+00', 'rig', '2027-01-01 00:49:38.412+00', 'fd26689c-9fec-4c09-a061-e09c5e88f76e', 11670.901, '0f172afc7b921a5b', 2, '{"schema":1,"id":"0bffc8cc-0129-4509-a33c-ed142e942a3f","site":"fjord","rig":"pen3","time":"2027-01-01T00:49:30.160Z","clock_set":true,"boot_id":"fd26689c-9fec-4c09-a061-e09c5e88f76e","monotonic_s":11670.901,"period_s":1.3,"fish_count":1,"measured_count":1,"rejected_cut_by_frame":0,"rejected_too_small":0,"rejected_bad_fit":0,"rejected_too_few_frames":0,"p10_length_px":241.39,"median_length_px":241.39,"p90_length_px":241.39,"p10_height_px":57.11,"median_height_px":57.11,"p90_height_px":57.11,"p10_length_mm":null,"median_length_mm":null,"p90_length_mm":null,"stream":"0f172afc7b921a5b","seq":2}', 'summary');
INSERT INTO public.telemetry VALUES ('fjord', 'pen3', '8b34368f-debd-45c5-bfe0-298be713f24b', '2027-01-01 00:49:30.161+00', 'rig', '2027-01-01 00:49:38.412+00', 'fd26689c-9fec-4c09-a061-e09c5e88f76e', 11670.902, '0f172afc7b921a5b', 3, '{"schema":1,"id":"8b34368f-debd-45c5-bfe0-298be713f24b","site":"fjord","rig":"pen3","time":"2027-01-01T00:49:30.161Z","clock_set":true,"boot_id":"fd26689c-9fec-4c09-a061-e09c5e88f76e","monotonic_s":11670.902,"version":"0.1.0","uptime_s":1.3,"alarms":"","alarm_detail":"","capture_fps":4.61,"analysed_fps":4.61,"detect_fps":3.07,"detect_limit_hz":5.0,"detect_slowdowns":0,"frames_analysed":6,"frames_shed":0,"camera_restarts":0,"fish_count":1,"detect_p50_ms":95.34,"detect_p95_ms":99.83,"verify_p50_ms":2.11,"verify_p95_ms":20.29,"track_p50_ms":0.22,"track_p95_ms":0.23,"align_p50_ms":72.36,"align_p95_ms":184.96,"detector_backend":"ai_edge_litert","aligner_backend":"numpy","backlog_records":1,"backlog_fish":1,"uncommitted_records":1,"dropped_fish":0,"dropped_telemetry":0,"replayed_records":0,"ignored_replay_requests":0,"broker_connections":0,"outbox_mb":0.03,"disk_free_mb":74068.0,"memory_mb":120.8,"memory_available_mb":19716.4,"soc_temperature_c":null,"brightness":0.2921,"contrast":0.1009,"sharpness":0.4509,"latest_seq":3,"stream":"0f172afc7b921a5b","seq":3}', 'health');
ALTER TABLE ONLY public.boots
    ADD CONSTRAINT boots_pkey PRIMARY KEY (site, rig, boot_id);
ALTER TABLE ONLY public.fish
    ADD CONSTRAINT fish_pkey PRIMARY KEY (site, rig, id);
ALTER TABLE ONLY public.gaps
    ADD CONSTRAINT gaps_pkey PRIMARY KEY (site, rig, stream, last_seq);
ALTER TABLE ONLY public.rigs
    ADD CONSTRAINT rigs_pkey PRIMARY KEY (site, rig);
ALTER TABLE ONLY public.streams
    ADD CONSTRAINT streams_pkey PRIMARY KEY (site, rig, stream);
ALTER TABLE ONLY public.telemetry
    ADD CONSTRAINT telemetry_pkey PRIMARY KEY (site, rig, id);
CREATE INDEX fish_by_time ON public.fish USING btree (site, rig, "time");
CREATE INDEX fish_undated ON public.fish USING btree (site, rig, boot_id) WHERE (time_basis = 'unset'::text);
CREATE INDEX malformed_by_time ON public.malformed USING btree (received_s);
CREATE INDEX telemetry_by_time ON public.telemetry USING btree (site, rig, kind, "time");
CREATE INDEX telemetry_undated ON public.telemetry USING btree (site, rig, boot_id) WHERE (time_basis = 'unset'::text);

// Written by `npm run api-types` from the server's /api/openapi.json. Do not edit.

export interface paths {
    "/api/alert-history": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query?: {
                    alert?: string | null;
                    cluster?: components["schemas"]["ClusterId"] | null;
                    cursor?: string | null;
                    end?: components["schemas"]["Time"] | null;
                    limit?: number | null;
                    start?: components["schemas"]["Time"] | null;
                };
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Page_HistoryEntry"];
                    };
                };
            };
        };
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/alerting-config": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post: {
            parameters: {
                query?: {
                    dry_run?: boolean;
                    prune?: boolean;
                };
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody: {
                content: {
                    "application/yaml": string;
                };
            };
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Applied"];
                    };
                };
                412: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content?: never;
                };
            };
        };
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/alerts": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query?: {
                    cluster?: components["schemas"]["ClusterId"] | null;
                    cursor?: string | null;
                    limit?: number | null;
                    state?: components["schemas"]["AlertState"] | null;
                    undelivered?: boolean;
                };
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Page_AlertView"];
                    };
                };
            };
        };
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/alerts/{id}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query?: never;
                header?: never;
                path: {
                    id: string;
                };
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["AlertView"];
                    };
                };
            };
        };
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/alerts/{id}/acknowledge": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post: {
            parameters: {
                query?: never;
                header?: never;
                path: {
                    id: string;
                };
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["AlertView"];
                    };
                };
            };
        };
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/alerts/{id}/unacknowledge": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post: {
            parameters: {
                query?: never;
                header?: never;
                path: {
                    id: string;
                };
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["AlertView"];
                    };
                };
            };
        };
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/audit": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query?: {
                    contains?: string;
                    cursor?: string | null;
                    limit?: number | null;
                };
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Page_AuditEntry"];
                    };
                };
            };
        };
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/cardinality": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query?: {
                    customer?: components["schemas"]["CustomerId"];
                    limit?: number;
                };
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Cardinality"];
                    };
                };
            };
        };
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/clusters": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query?: never;
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Page_ClusterSpec"];
                    };
                };
            };
        };
        put?: never;
        post: {
            parameters: {
                query?: never;
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody: {
                content: {
                    "application/json": components["schemas"]["ClusterSpec"];
                };
            };
            responses: {
                201: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["ClusterSpec"];
                    };
                };
            };
        };
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/clusters/{id}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query?: never;
                header?: never;
                path: {
                    id: components["schemas"]["ClusterId"];
                };
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["ClusterSpec"];
                    };
                };
            };
        };
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch: {
            parameters: {
                query?: never;
                header?: never;
                path: {
                    id: components["schemas"]["ClusterId"];
                };
                cookie?: never;
            };
            requestBody: {
                content: {
                    "application/json": Record<string, unknown>;
                };
            };
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["ClusterSpec"];
                    };
                };
            };
        };
        trace?: never;
    };
    "/api/clusters/{id}/bundle": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post: {
            parameters: {
                query?: {
                    gpu_vendor?: "nvidia" | "amd";
                    image_repository?: string;
                    image_tag?: string;
                    ingest_url?: string;
                };
                header?: never;
                path: {
                    id: components["schemas"]["ClusterId"];
                };
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/gzip": unknown;
                    };
                };
            };
        };
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/clusters/{id}/nodes/{node}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query?: never;
                header?: never;
                path: {
                    id: components["schemas"]["ClusterId"];
                    node: string;
                };
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["NodeDetail"];
                    };
                };
            };
        };
        put?: never;
        post?: never;
        delete: {
            parameters: {
                query?: never;
                header?: never;
                path: {
                    id: components["schemas"]["ClusterId"];
                    node: string;
                };
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                204: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content?: never;
                };
            };
        };
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/clusters/{id}/nodes/{node}/gpus/{gpu}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post?: never;
        delete: {
            parameters: {
                query?: never;
                header?: never;
                path: {
                    gpu: string;
                    id: components["schemas"]["ClusterId"];
                    node: string;
                };
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                204: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content?: never;
                };
            };
        };
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/clusters/{id}/repair-preview": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query?: {
                    days?: number | null;
                    drain_policy?: string | null;
                    max_unavailable?: string | null;
                    mode?: string | null;
                };
                header?: never;
                path: {
                    id: components["schemas"]["ClusterId"];
                };
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["RepairPreview"];
                    };
                };
            };
        };
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/clusters/{id}/repair-proposals": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post: {
            parameters: {
                query?: never;
                header?: never;
                path: {
                    id: components["schemas"]["ClusterId"];
                };
                cookie?: never;
            };
            requestBody: {
                content: {
                    "application/json": components["schemas"]["RepairProposal"];
                };
            };
            responses: {
                202: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["SentRepairCommand"];
                    };
                };
            };
        };
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/clusters/{id}/repairs": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post: {
            parameters: {
                query?: never;
                header?: never;
                path: {
                    id: components["schemas"]["ClusterId"];
                };
                cookie?: never;
            };
            requestBody: {
                content: {
                    "application/json": components["schemas"]["ManualRepair"];
                };
            };
            responses: {
                201: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["NodeRepair"];
                    };
                };
            };
        };
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/clusters/{id}/snippets": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query?: {
                    ingest_url?: string;
                };
                header?: never;
                path: {
                    id: components["schemas"]["ClusterId"];
                };
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Page_Snippet"];
                    };
                };
            };
        };
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/clusters/{id}/status": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query?: never;
                header?: never;
                path: {
                    id: components["schemas"]["ClusterId"];
                };
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["ClusterStatus"];
                    };
                };
            };
        };
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/clusters/{id}/test-fault": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post: {
            parameters: {
                query?: never;
                header?: never;
                path: {
                    id: components["schemas"]["ClusterId"];
                };
                cookie?: never;
            };
            requestBody?: {
                content: {
                    "application/json": components["schemas"]["TestFault"] | null;
                };
            };
            responses: {
                201: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Incident"];
                    };
                };
            };
        };
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/customers": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query?: never;
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Page_Customer"];
                    };
                };
            };
        };
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/customers/{id}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query?: never;
                header?: never;
                path: {
                    id: components["schemas"]["CustomerId"];
                };
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Customer"];
                    };
                };
            };
        };
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch: {
            parameters: {
                query?: {
                    confirm?: boolean;
                };
                header?: never;
                path: {
                    id: components["schemas"]["CustomerId"];
                };
                cookie?: never;
            };
            requestBody: {
                content: {
                    "application/json": Record<string, unknown>;
                };
            };
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Customer"];
                    };
                };
                409: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content?: never;
                };
            };
        };
        trace?: never;
    };
    "/api/customers/{id}/report": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query?: {
                    format?: "json" | "csv" | "html";
                    from?: string | null;
                    month?: string | null;
                    to?: string | null;
                };
                header?: never;
                path: {
                    id: components["schemas"]["CustomerId"];
                };
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Report"];
                        "text/csv": string;
                        "text/html": string;
                    };
                };
            };
        };
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/dead-letters": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query?: never;
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Page_DeadLetter"];
                    };
                };
            };
        };
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/dead-letters/replay": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post: {
            parameters: {
                query?: never;
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Replay"];
                    };
                };
            };
        };
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/deliveries": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query?: {
                    alert?: string | null;
                    cursor?: string | null;
                    incident?: number | null;
                    limit?: number | null;
                    receiver?: string | null;
                    state?: components["schemas"]["DeliveryState"] | null;
                };
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Page_Delivery"];
                    };
                };
            };
        };
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/deliveries/{id}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query?: never;
                header?: never;
                path: {
                    id: number;
                };
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["DeliveryWithBody"];
                    };
                };
            };
        };
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/deliveries/{id}/resend": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post: {
            parameters: {
                query?: never;
                header?: never;
                path: {
                    id: number;
                };
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Delivery"];
                    };
                };
            };
        };
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/events": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query?: {
                    cluster?: components["schemas"]["ClusterId"] | null;
                    contains?: string;
                    cursor?: string | null;
                    end?: string;
                    limit?: number | null;
                    namespace?: string;
                    node?: string;
                    object_kind?: string;
                    object_name?: string;
                    reason?: string;
                    since?: string;
                    start?: string;
                    type?: string;
                };
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Page_EventItem"];
                    };
                };
            };
        };
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/fault-rules": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query?: never;
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Page_FaultRule"];
                    };
                };
            };
        };
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/fleet": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post: {
            parameters: {
                query?: {
                    dry_run?: boolean;
                };
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody: {
                content: {
                    "application/yaml": string;
                };
            };
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Applied"];
                    };
                };
            };
        };
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/flush": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post: {
            parameters: {
                query?: never;
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                204: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content?: never;
                };
                503: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content?: never;
                };
            };
        };
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/gpus/{uuid}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query?: never;
                header?: never;
                path: {
                    uuid: string;
                };
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["GpuHistory"];
                    };
                };
            };
        };
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/handover": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query: {
                    since: components["schemas"]["Time"];
                };
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Handover"];
                    };
                };
            };
        };
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/health-map": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query?: {
                    cluster?: components["schemas"]["ClusterId"] | null;
                    customer?: components["schemas"]["CustomerId"] | null;
                };
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Page_MapNode"];
                    };
                };
            };
        };
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/incidents": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query?: {
                    assignee?: string | null;
                    cluster?: components["schemas"]["ClusterId"] | null;
                    cursor?: string | null;
                    customer?: components["schemas"]["CustomerId"] | null;
                    end?: components["schemas"]["Time"] | null;
                    gpu?: string | null;
                    kind?: components["schemas"]["Kind"] | null;
                    limit?: number | null;
                    node?: string | null;
                    order?: ("newest" | "blocked") | null;
                    parent?: number | null;
                    severity?: components["schemas"]["Severity"] | null;
                    start?: components["schemas"]["Time"] | null;
                    state?: ("open" | "acknowledged" | "resolved" | "unresolved") | null;
                    top_level?: boolean | null;
                };
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Page_Incident"];
                    };
                };
            };
        };
        put?: never;
        post: {
            parameters: {
                query?: never;
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody: {
                content: {
                    "application/json": components["schemas"]["NewIncident"];
                };
            };
            responses: {
                201: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Incident"];
                    };
                };
            };
        };
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/incidents/{id}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query?: never;
                header?: never;
                path: {
                    id: number;
                };
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["IncidentDetail"];
                    };
                };
            };
        };
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/incidents/{id}/acknowledge": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post: {
            parameters: {
                query?: never;
                header?: never;
                path: {
                    id: number;
                };
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["IncidentDetail"];
                    };
                };
            };
        };
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/incidents/{id}/assign": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post: {
            parameters: {
                query?: never;
                header?: never;
                path: {
                    id: number;
                };
                cookie?: never;
            };
            requestBody: {
                content: {
                    "application/json": components["schemas"]["Assignment"];
                };
            };
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["IncidentDetail"];
                    };
                };
            };
        };
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/incidents/{id}/correction": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put: {
            parameters: {
                query?: never;
                header?: never;
                path: {
                    id: number;
                };
                cookie?: never;
            };
            requestBody: {
                content: {
                    "application/json": components["schemas"]["Correction"];
                };
            };
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["IncidentDetail"];
                    };
                };
            };
        };
        post?: never;
        delete: {
            parameters: {
                query?: never;
                header?: never;
                path: {
                    id: number;
                };
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["IncidentDetail"];
                    };
                };
            };
        };
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/incidents/{id}/export": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query?: never;
                header?: never;
                path: {
                    id: number;
                };
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["IncidentExport"];
                    };
                };
            };
        };
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/incidents/{id}/jobs": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query?: never;
                header?: never;
                path: {
                    id: number;
                };
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Page_Job"];
                    };
                };
            };
        };
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/incidents/{id}/notes": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post: {
            parameters: {
                query?: never;
                header?: never;
                path: {
                    id: number;
                };
                cookie?: never;
            };
            requestBody: {
                content: {
                    "application/json": components["schemas"]["IncidentNote"];
                };
            };
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["IncidentDetail"];
                    };
                };
            };
        };
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/incidents/{id}/reopen": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post: {
            parameters: {
                query?: never;
                header?: never;
                path: {
                    id: number;
                };
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["IncidentDetail"];
                    };
                };
            };
        };
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/incidents/{id}/resolve": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post: {
            parameters: {
                query?: never;
                header?: never;
                path: {
                    id: number;
                };
                cookie?: never;
            };
            requestBody?: {
                content: {
                    "application/json": components["schemas"]["Resolution"] | null;
                };
            };
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["IncidentDetail"];
                    };
                };
            };
        };
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/incidents/{id}/unacknowledge": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post: {
            parameters: {
                query?: never;
                header?: never;
                path: {
                    id: number;
                };
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["IncidentDetail"];
                    };
                };
            };
        };
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/jobs": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query?: {
                    cluster?: components["schemas"]["ClusterId"];
                    contains?: string;
                    cursor?: string | null;
                    end?: components["schemas"]["Time"];
                    kind?: string;
                    limit?: number | null;
                    namespace?: string;
                    node?: string;
                    phase?: components["schemas"]["Phase"];
                    start?: components["schemas"]["Time"];
                };
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Page_Job"];
                    };
                };
            };
        };
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/jobs/detail": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query: {
                    cluster: components["schemas"]["ClusterId"];
                    end?: components["schemas"]["Time"] | null;
                    name: string;
                    namespace: string;
                    start?: components["schemas"]["Time"] | null;
                };
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Job"];
                    };
                };
            };
        };
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/jobs/stall": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query: {
                    cluster: components["schemas"]["ClusterId"];
                    name: string;
                    namespace: string;
                    time?: components["schemas"]["Time"] | null;
                };
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Stall"];
                    };
                };
            };
        };
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/jobs/stalls": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query?: {
                    cluster?: components["schemas"]["ClusterId"] | null;
                    cursor?: string | null;
                    limit?: number | null;
                    ongoing?: boolean | null;
                    time?: components["schemas"]["Time"] | null;
                };
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Page_StallRecord"];
                    };
                };
            };
        };
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/logs": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query?: {
                    cluster?: components["schemas"]["ClusterId"] | null;
                    contains?: string;
                    cursor?: string | null;
                    end?: string;
                    limit?: number | null;
                    node?: string;
                    query?: string;
                    since?: string;
                    start?: string;
                    word?: string;
                };
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Page_LogItem"];
                    };
                };
            };
        };
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/logs/export": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query?: {
                    cluster?: components["schemas"]["ClusterId"];
                    contains?: string;
                    end?: string;
                    query?: string;
                    start?: string;
                };
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/x-ndjson": string;
                    };
                };
            };
        };
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/maintenance": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query?: never;
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Page_Maintenance"];
                    };
                };
            };
        };
        put?: never;
        post: {
            parameters: {
                query?: never;
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody: {
                content: {
                    "application/json": components["schemas"]["NewMaintenance"];
                };
            };
            responses: {
                201: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Maintenance"];
                    };
                };
            };
        };
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/maintenance-windows": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query?: never;
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Page_MaintenanceWindow"];
                    };
                };
            };
        };
        put?: never;
        post: {
            parameters: {
                query?: never;
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody: {
                content: {
                    "application/json": components["schemas"]["MaintenanceWindow"];
                };
            };
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["MaintenanceWindow"];
                    };
                };
            };
        };
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/maintenance-windows/{name}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query?: never;
                header?: never;
                path: {
                    name: string;
                };
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["MaintenanceWindow"];
                    };
                };
            };
        };
        put?: never;
        post?: never;
        delete: {
            parameters: {
                query?: never;
                header?: never;
                path: {
                    name: string;
                };
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                204: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content?: never;
                };
            };
        };
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/maintenance/{id}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post?: never;
        delete: {
            parameters: {
                query?: never;
                header?: never;
                path: {
                    id: number;
                };
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                204: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content?: never;
                };
            };
        };
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/nodes": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query?: {
                    cluster?: components["schemas"]["ClusterId"] | null;
                    customer?: components["schemas"]["CustomerId"] | null;
                    health?: components["schemas"]["Health"] | null;
                };
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Page_NodeHealth"];
                    };
                };
            };
        };
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/offboardings": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query?: never;
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Page_Offboarding"];
                    };
                };
            };
        };
        put?: never;
        post: {
            parameters: {
                query?: never;
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody: {
                content: {
                    "application/json": components["schemas"]["OffboardingRequest"];
                };
            };
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Offboarding"];
                    };
                };
            };
        };
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/offboardings/{id}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query?: never;
                header?: never;
                path: {
                    id: number;
                };
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Offboarding"];
                    };
                };
            };
        };
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/offboardings/{id}/cancel": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post: {
            parameters: {
                query?: never;
                header?: never;
                path: {
                    id: number;
                };
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Offboarding"];
                    };
                };
            };
        };
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/offboardings/{id}/export/{cluster}/{signal}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query?: never;
                header?: never;
                path: {
                    cluster: components["schemas"]["ClusterId"];
                    id: number;
                    signal: string;
                };
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/x-ndjson": string;
                    };
                };
                409: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content?: never;
                };
            };
        };
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/offboardings/{id}/incidents/{cluster}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query?: never;
                header?: never;
                path: {
                    cluster: components["schemas"]["ClusterId"];
                    id: number;
                };
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/jsonl": unknown;
                    };
                };
            };
        };
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/pagerduty/{receiver}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post: {
            parameters: {
                query?: never;
                header?: never;
                path: {
                    receiver: string;
                };
                cookie?: never;
            };
            requestBody: {
                content: {
                    "application/json": Record<string, unknown>;
                };
            };
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["PagerdutyReceipt"];
                    };
                };
                401: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content?: never;
                };
            };
        };
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/receivers": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query?: never;
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Page_ReceiverView"];
                    };
                };
            };
        };
        put?: never;
        post: {
            parameters: {
                query?: never;
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody: {
                content: {
                    "application/json": components["schemas"]["Receiver"];
                };
            };
            responses: {
                201: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["SavedReceiver"];
                    };
                };
            };
        };
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/receivers/{name}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query?: never;
                header?: never;
                path: {
                    name: string;
                };
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["ReceiverView"];
                    };
                };
            };
        };
        put: {
            parameters: {
                query?: never;
                header?: never;
                path: {
                    name: string;
                };
                cookie?: never;
            };
            requestBody: {
                content: {
                    "application/json": components["schemas"]["Receiver"];
                };
            };
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["SavedReceiver"];
                    };
                };
                412: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content?: never;
                };
            };
        };
        post?: never;
        delete: {
            parameters: {
                query?: never;
                header?: never;
                path: {
                    name: string;
                };
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                204: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content?: never;
                };
                412: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content?: never;
                };
            };
        };
        options?: never;
        head?: never;
        patch: {
            parameters: {
                query?: never;
                header?: never;
                path: {
                    name: string;
                };
                cookie?: never;
            };
            requestBody: {
                content: {
                    "application/json": Record<string, unknown>;
                };
            };
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["SavedReceiver"];
                    };
                };
                412: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content?: never;
                };
            };
        };
        trace?: never;
    };
    "/api/refusals": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query?: never;
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Page_Refusal"];
                    };
                };
            };
        };
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/repair-commands": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query?: {
                    cluster?: components["schemas"]["ClusterId"] | null;
                    customer?: components["schemas"]["CustomerId"] | null;
                };
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Page_SentRepairCommand"];
                    };
                };
            };
        };
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/repair-controllers": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query?: {
                    cluster?: components["schemas"]["ClusterId"] | null;
                    customer?: components["schemas"]["CustomerId"] | null;
                };
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Page_RepairController"];
                    };
                };
            };
        };
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/repairs": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query?: {
                    all?: boolean | null;
                    cluster?: components["schemas"]["ClusterId"] | null;
                    customer?: components["schemas"]["CustomerId"] | null;
                };
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Page_NodeRepair"];
                    };
                };
            };
        };
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/repairs/{id}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query?: never;
                header?: never;
                path: {
                    id: number;
                };
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["NodeRepair"];
                    };
                };
            };
        };
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/repairs/{id}/commands": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post: {
            parameters: {
                query?: never;
                header?: never;
                path: {
                    id: number;
                };
                cookie?: never;
            };
            requestBody: {
                content: {
                    "application/json": components["schemas"]["NewRepairCommand"];
                };
            };
            responses: {
                202: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["SentRepairCommand"];
                    };
                };
            };
        };
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/repairs/{id}/end": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post: {
            parameters: {
                query?: never;
                header?: never;
                path: {
                    id: number;
                };
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["NodeRepair"];
                    };
                };
            };
        };
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/route-tests": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post: {
            parameters: {
                query?: never;
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody: {
                content: {
                    "application/json": components["schemas"]["RouteTest"];
                };
            };
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["RouteTestResult"];
                    };
                };
            };
        };
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/routes": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query?: never;
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Routing"];
                    };
                };
            };
        };
        put: {
            parameters: {
                query?: {
                    dry_run?: boolean;
                    prune?: boolean;
                };
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody: {
                content: {
                    "application/json": components["schemas"]["Routing"];
                    "application/yaml": string;
                };
            };
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Routing"];
                    };
                };
                412: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content?: never;
                };
            };
        };
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/rule-previews": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post: {
            parameters: {
                query?: {
                    cluster?: components["schemas"]["ClusterId"];
                    customer?: components["schemas"]["CustomerId"];
                    end?: components["schemas"]["Time"];
                    start?: components["schemas"]["Time"];
                };
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody: {
                content: {
                    "application/yaml": string;
                };
            };
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Preview"];
                    };
                };
            };
        };
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/rules": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query?: never;
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Page_RuleFileView"];
                    };
                };
            };
        };
        put?: never;
        post: {
            parameters: {
                query?: {
                    dry_run?: boolean;
                    prune?: boolean;
                };
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody: {
                content: {
                    "application/json": components["schemas"]["RuleFiles"];
                };
            };
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Applied"];
                    };
                };
            };
        };
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/rules/{name}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query?: never;
                header?: never;
                path: {
                    name: string;
                };
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["RuleFileWithText"];
                    };
                };
            };
        };
        put: {
            parameters: {
                query?: {
                    customer?: components["schemas"]["CustomerId"];
                    owner?: string;
                };
                header?: never;
                path: {
                    name: string;
                };
                cookie?: never;
            };
            requestBody: {
                content: {
                    "application/yaml": string;
                };
            };
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["RuleFileView"];
                    };
                };
            };
        };
        post?: never;
        delete: {
            parameters: {
                query?: never;
                header?: never;
                path: {
                    name: string;
                };
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                204: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content?: never;
                };
            };
        };
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/session": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query?: never;
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Session"];
                    };
                };
            };
        };
        put?: never;
        post: {
            parameters: {
                query?: never;
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody: {
                content: {
                    "application/json": components["schemas"]["TokenParam"];
                };
            };
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Session"];
                    };
                };
            };
        };
        delete: {
            parameters: {
                query?: never;
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                204: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content?: never;
                };
            };
        };
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/signin-links": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post: {
            parameters: {
                query?: never;
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                201: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["SignInLink"];
                    };
                };
            };
        };
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/signin-options": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query?: never;
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["SignInOptions"];
                    };
                };
            };
        };
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/signing-keys": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post: {
            parameters: {
                query?: never;
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody: {
                content: {
                    "application/json": components["schemas"]["NewSigningKey"];
                };
            };
            responses: {
                201: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["KeyRotation"];
                    };
                };
            };
        };
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/silence-previews": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post: {
            parameters: {
                query?: never;
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody: {
                content: {
                    "application/json": components["schemas"]["SilenceMatchers"];
                };
            };
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["SilencePreview"];
                    };
                };
            };
        };
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/silences": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query?: {
                    cursor?: string | null;
                    expired?: boolean;
                    limit?: number | null;
                };
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Page_Silence"];
                    };
                };
            };
        };
        put?: never;
        post: {
            parameters: {
                query?: never;
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody: {
                content: {
                    "application/json": components["schemas"]["NewSilence"];
                };
            };
            responses: {
                201: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Silence"];
                    };
                };
            };
        };
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/silences/{id}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post?: never;
        delete: {
            parameters: {
                query?: never;
                header?: never;
                path: {
                    id: number;
                };
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Silence"];
                    };
                };
            };
        };
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/tokens": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query?: never;
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Page_Token"];
                    };
                };
            };
        };
        put?: never;
        post: {
            parameters: {
                query?: never;
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody: {
                content: {
                    "application/json": components["schemas"]["NewToken"];
                };
            };
            responses: {
                201: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["IssuedToken"];
                    };
                };
            };
        };
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/tokens/{id}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post?: never;
        delete: {
            parameters: {
                query?: never;
                header?: never;
                path: {
                    id: string;
                };
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                204: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content?: never;
                };
            };
        };
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/usage": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query?: {
                    customer?: components["schemas"]["CustomerId"];
                    end?: string;
                    start?: string;
                };
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Page_Usage"];
                    };
                };
            };
        };
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/versions": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query?: {
                    cluster?: components["schemas"]["ClusterId"] | null;
                    customer?: components["schemas"]["CustomerId"] | null;
                };
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["Page_PoolVersions"];
                    };
                };
            };
        };
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/worst": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: {
            parameters: {
                query?: {
                    cluster?: components["schemas"]["ClusterId"] | null;
                    customer?: components["schemas"]["CustomerId"] | null;
                    days?: number | null;
                    limit?: number | null;
                };
                header?: never;
                path?: never;
                cookie?: never;
            };
            requestBody?: never;
            responses: {
                200: {
                    headers: {
                        [name: string]: unknown;
                    };
                    content: {
                        "application/json": components["schemas"]["TopOffenders"];
                    };
                };
            };
        };
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
}
export type webhooks = Record<string, never>;
export interface components {
    schemas: {
        Acceptance: {
            address: string;
            last_at: components["schemas"]["Time"];
            newest_record_at: components["schemas"]["Time"];
            records: number;
        };
        Action: "none" | "monitor" | "restart_app" | "reset_gpu" | "reboot_node" | "inspect" | "rma";
        AddressRange: string;
        AlertState: "firing" | "acknowledged" | "resolved";
        AlertView: {
            annotations: {
                [key: string]: string;
            };
            ends_at?: components["schemas"]["Time"] | null;
            id: string;
            incident?: number | null;
            labels: components["schemas"]["Labels"];
            muted_by?: string | null;
            self_service: boolean;
            staff_only: boolean;
            starts_at: components["schemas"]["Time"];
            state: components["schemas"]["AlertState"];
            undelivered: components["schemas"]["DeliveryFailure"][];
        };
        Allocation: {
            allocated_gpu_hours: number;
            cluster: components["schemas"]["ClusterId"];
            idle_gpu_hours: number;
            name: string;
        };
        Applied: {
            changes: components["schemas"]["AppliedChange"][];
            unlisted: string[];
            warnings: string[];
        };
        AppliedChange: {
            action: string;
            diff: string[];
            kind: string;
            name: string;
        };
        Assignment: {
            assignee?: string | null;
        };
        Attempt: {
            at: components["schemas"]["Time"];
            error?: string | null;
            status?: number | null;
        };
        AuditEntry: {
            action: string;
            actor: string;
            at: components["schemas"]["Time"];
            detail: unknown;
            id: number;
            subject: string;
        };
        AvailabilityTarget: {
            allowed_gpu_hours: number;
            availability: number;
            spent?: number | null;
        };
        Blame: "hardware" | "software" | "application" | "informational" | "configuration" | "unknown";
        Blocked: {
            gpus: number;
            pods: components["schemas"]["PodName"][];
            whole_node: boolean;
        };
        Cardinality: {
            active_series: number;
            active_series_limit: number;
            customer: components["schemas"]["CustomerId"];
            labels: components["schemas"]["LabelCardinality"][];
            metrics: components["schemas"]["MetricCardinality"][];
            previous_series: number;
            series: number;
        };
        ChangedIncident: {
            entries: components["schemas"]["TimelineEntry"][];
            incident: components["schemas"]["Incident"];
        };
        Check: "kernel_log" | "gpu_metrics" | "ecc" | "row_remapping" | "pending_remaps" | "xid_counts" | "throttling" | "pcie_replays" | "nvlink" | "gpu_addresses" | "pods" | "boots" | "fabric" | "conditions" | "cordons" | "node_events";
        CheckCoverage: {
            covered: number;
            detects: string;
            expected: number;
            fix?: string | null;
            id: components["schemas"]["Check"];
            last_seen_at?: components["schemas"]["Time"] | null;
            missing_nodes: string[];
            source?: components["schemas"]["Source"] | null;
            state: components["schemas"]["CoverageState"];
        };
        ClusterId: string;
        ClusterSpec: {
            accepted_claims?: string[];
            allow?: components["schemas"]["AddressRange"][];
            customer?: components["schemas"]["CustomerId"] | null;
            id: components["schemas"]["ClusterId"];
            labels?: {
                [key: string]: string;
            };
            require_token?: boolean;
            simulated?: boolean;
            state?: components["schemas"]["ClusterState"];
            triage?: components["schemas"]["TriageSettings"];
        };
        ClusterState: "live" | "observing" | "paused" | "retired";
        ClusterStatus: components["schemas"]["IngestStatus"] & {
            coverage: components["schemas"]["Coverage"];
            why_not_paged?: string | null;
        };
        Code: number | string;
        ComponentVersion: {
            component: string;
            model: string;
            version: string;
        };
        ControllerSettings: {
            drain_policy: string;
            mode: string;
            takes_approvals: boolean;
            takes_proposals: boolean;
            warnings: string[];
        };
        Correction: {
            at?: components["schemas"]["Time"];
            began_at?: components["schemas"]["Time"] | null;
            blame?: components["schemas"]["Blame"] | null;
            ended_at?: components["schemas"]["Time"] | null;
            known?: components["schemas"]["Time"][] | null;
            reason: string;
            void?: boolean;
        };
        Coverage: {
            agents: number;
            checks: components["schemas"]["CheckCoverage"][];
            dcgm_counters?: string | null;
            hints: string[];
        };
        CoverageState: "covered" | "partial" | "stale" | "missing";
        Customer: {
            availability_target?: number | null;
            id: components["schemas"]["CustomerId"];
            limits: components["schemas"]["CustomerLimits"];
            metric_relabel_configs?: components["schemas"]["RelabelConfig"][];
            query_limits: components["schemas"]["CustomerQueryLimits"];
            retention: components["schemas"]["Retention"];
            severities?: {
                [key: string]: components["schemas"]["Severity"];
            };
        };
        CustomerId: string;
        CustomerLimits: {
            active_series?: number;
            health_samples_per_second?: number;
            kernel_lines_per_second?: number;
            log_bytes_per_second?: number | null;
            queries_per_minute?: number | null;
            samples_per_second?: number | null;
            spans_per_second?: number | null;
        };
        CustomerQueryLimits: {
            concurrency?: number | null;
            max_bytes?: number | null;
            max_samples?: number | null;
            max_series?: number | null;
            timeout_seconds?: number | null;
        };
        Day: string;
        DeadLetter: {
            bytes: number;
            cause: string;
            cluster?: components["schemas"]["ClusterId"] | null;
            set_aside_at: components["schemas"]["Time"];
            topic: string;
        };
        Delivery: {
            attempt_count: number;
            attempts: components["schemas"]["Attempt"][];
            id: number;
            key: string;
            next_attempt_at?: components["schemas"]["Time"] | null;
            queued_at: components["schemas"]["Time"];
            reason: components["schemas"]["NotificationReason"];
            receiver: string;
            state: components["schemas"]["DeliveryState"];
            title: string;
        };
        DeliveryFailure: {
            cause: string;
            receiver?: string | null;
            since: components["schemas"]["Time"];
        };
        DeliveryState: "pending" | "delivered" | "failed";
        DeliveryWithBody: components["schemas"]["Delivery"] & {
            body: unknown;
        };
        Durations: {
            incidents: number;
            mean_seconds?: number | null;
            median_seconds?: number | null;
        };
        EmailSettings: {
            from: string;
            hello?: string | null;
            require_tls?: boolean | null;
            to: string[];
        };
        Episode: {
            began_at: components["schemas"]["Time"];
            cordoned: boolean;
            ended_at?: components["schemas"]["Time"] | null;
            gpus: number;
            whole_node: boolean;
        };
        Escalation: {
            after: components["schemas"]["Period"];
            receiver: string;
        };
        EventItem: {
            cluster: string;
            count: number;
            customer: string;
            message: string;
            namespace: string;
            node: string;
            object_kind: string;
            object_name: string;
            object_uid: string;
            reason: string;
            resource_version: string;
            source: string;
            time: string;
            type: string;
            uid: string;
        };
        EventKind: "firing" | "acknowledged" | "resolved" | "muted" | "unmuted" | "notified" | "escalated" | "not_delivered" | "delivered";
        EvidenceSource: "kernel" | "metric" | "condition" | "event" | "ingest";
        FaultRule: {
            action: components["schemas"]["Action"];
            blame: components["schemas"]["Blame"];
            explanation: string;
            id: string;
            kind: components["schemas"]["Kind"];
            next_step: string;
            severity?: components["schemas"]["Severity"] | null;
            xids: number[];
        };
        Figures: {
            availability?: number | null;
            availability_at_worst?: number | null;
            gpu_hours: components["schemas"]["GpuHours"];
            incidents_by_blame: {
                [key: string]: number;
            };
            incidents_of_unknown_cost_by_blame: {
                [key: string]: number;
            };
            lost_gpu_hours_by_blame: {
                [key: string]: number;
            };
            stalled_gpu_hours_by_verdict: {
                [key: string]: number;
            };
            time_to_acknowledge: components["schemas"]["Durations"];
            time_to_repair: components["schemas"]["Durations"];
            unknown_share?: number | null;
            usage?: components["schemas"]["ReportUsage"] | null;
        };
        GpuDetail: components["schemas"]["GpuFacts"] & {
            health: components["schemas"]["Health"];
        };
        GpuFacts: components["schemas"]["Hardware"] & {
            corrected_errors?: components["schemas"]["Trend"] | null;
            first_seen_at?: components["schemas"]["Time"] | null;
            last_seen_at?: components["schemas"]["Time"] | null;
            pci?: components["schemas"]["Pci"] | null;
            pods: components["schemas"]["PodName"][];
            remapped_rows?: components["schemas"]["Trend"] | null;
            uuid: string;
        };
        GpuFault: {
            action: components["schemas"]["Action"];
            at: components["schemas"]["Time"];
            blame: components["schemas"]["Blame"];
            cluster?: components["schemas"]["ClusterId"] | null;
            code?: components["schemas"]["Code"] | null;
            customer?: components["schemas"]["CustomerId"] | null;
            incident?: number | null;
            kind: components["schemas"]["Kind"];
            node?: string | null;
            severity: components["schemas"]["Severity"];
        };
        GpuHealth: {
            health: components["schemas"]["Health"];
            index?: string | null;
            uuid: string;
        };
        GpuHistory: {
            faults: components["schemas"]["GpuFault"][];
            model?: string | null;
            placements: components["schemas"]["GpuPlacement"][];
            serial?: string | null;
            uuid: string;
        };
        GpuHours: {
            allocated: number;
            allocated_idle: number;
            available: number;
            maintenance: number;
            total: number;
            unavailable: number;
            unknown: number;
        };
        GpuPlacement: {
            cluster?: components["schemas"]["ClusterId"] | null;
            customer?: components["schemas"]["CustomerId"] | null;
            first_seen_at: components["schemas"]["Time"];
            last_seen_at: components["schemas"]["Time"];
            node?: string | null;
            pci?: components["schemas"]["Pci"] | null;
        };
        Grant: {
            customer?: components["schemas"]["CustomerId"] | null;
            kind: "api";
            role: components["schemas"]["Role"];
        } | {
            cluster: components["schemas"]["ClusterId"];
            kind: "ingest";
        } | {
            cluster: components["schemas"]["ClusterId"];
            kind: "remediation";
        } | {
            customer?: components["schemas"]["CustomerId"] | null;
            kind: "session";
            role: components["schemas"]["Role"];
        } | {
            customer?: components["schemas"]["CustomerId"] | null;
            kind: "sign_in";
            role: components["schemas"]["Role"];
        };
        GroupReport: {
            evaluation_seconds?: number | null;
            global: boolean;
            interval: string;
            last_evaluation?: components["schemas"]["Time"] | null;
            name: string;
            rules: components["schemas"]["RuleReport"][];
            waiting_for: components["schemas"]["ClusterId"][];
        };
        Handover: {
            changed: components["schemas"]["ChangedIncident"][];
            opened: components["schemas"]["Incident"][];
            since: components["schemas"]["Time"];
            truncated: boolean;
            waiting: components["schemas"]["Incident"][];
        };
        Hardware: {
            driver?: string | null;
            index?: string | null;
            model?: string | null;
            serial?: string | null;
        };
        Health: "healthy" | "unknown" | "warning" | "critical" | "repair";
        HistoryEntry: {
            alert: string;
            at: components["schemas"]["Time"];
            detail: string;
            event: components["schemas"]["EventKind"];
            id: number;
            labels: components["schemas"]["Labels"];
            summary?: string | null;
        };
        Incident: components["schemas"]["IncidentVerdict"] & {
            acknowledged_at?: components["schemas"]["Time"] | null;
            acknowledged_by?: string | null;
            assignee?: string | null;
            cluster?: components["schemas"]["ClusterId"] | null;
            correction?: components["schemas"]["Correction"] | null;
            customer?: components["schemas"]["CustomerId"] | null;
            episodes: components["schemas"]["Episode"][];
            id: number;
            node_episodes?: {
                [key: string]: components["schemas"]["Episode"][];
            };
            opened_at: components["schemas"]["Time"];
            parent?: number | null;
            reopened: number;
            resolution?: string | null;
            resolved_at?: components["schemas"]["Time"] | null;
            state: components["schemas"]["IncidentState"];
            suspended: boolean;
        };
        IncidentDetail: components["schemas"]["Incident"] & {
            alert: string;
            timeline: components["schemas"]["TimelineEntry"][];
        };
        IncidentEvidence: {
            at: components["schemas"]["Time"];
            count: number;
            last_at: components["schemas"]["Time"];
            rule: string;
            source: components["schemas"]["EvidenceSource"];
            text: string;
        };
        IncidentExport: {
            catalog: string;
            exported_at: components["schemas"]["Time"];
            gpu?: components["schemas"]["GpuHistory"] | null;
            incident: components["schemas"]["IncidentDetail"];
            node?: components["schemas"]["NodeDetail"] | null;
            other_incidents: components["schemas"]["Incident"][];
        };
        IncidentLine: {
            blame: string;
            cluster: components["schemas"]["ClusterId"];
            correction?: components["schemas"]["Correction"] | null;
            episodes: components["schemas"]["Episode"][];
            id: number;
            lost_gpu_hours?: number | null;
            node?: string | null;
            summary: string;
        };
        IncidentNote: {
            text: string;
        };
        IncidentState: "open" | "acknowledged" | "resolved";
        IncidentVerdict: {
            action: components["schemas"]["Action"];
            blame: components["schemas"]["Blame"];
            blocks: components["schemas"]["Blocked"];
            code?: components["schemas"]["Code"] | null;
            evidence: components["schemas"]["IncidentEvidence"][];
            explanation: string;
            first_seen_at: components["schemas"]["Time"];
            gpu?: string | null;
            hardware?: components["schemas"]["Hardware"] | null;
            kind: components["schemas"]["Kind"];
            labels: components["schemas"]["Labels"];
            last_seen_at: components["schemas"]["Time"];
            next_step: string;
            node?: string | null;
            nodes: string[];
            part?: string | null;
            parts: string[];
            pci?: components["schemas"]["Pci"] | null;
            reasons: string[];
            repair?: components["schemas"]["Repair"] | null;
            rule: string;
            severity: components["schemas"]["Severity"];
            summary: string;
            test: boolean;
            trend?: components["schemas"]["Trend"] | null;
        };
        IngestStatus: {
            accepted: {
                [key: string]: components["schemas"]["Acceptance"];
            };
            cluster: components["schemas"]["ClusterId"];
            customer: components["schemas"]["CustomerId"];
            refusals: components["schemas"]["Refusal"][];
            state: components["schemas"]["ClusterState"];
        };
        InhibitRule: {
            equal?: string[];
            source_matchers?: components["schemas"]["Matchers"];
            target_matchers?: components["schemas"]["Matchers"];
        };
        IssuedToken: components["schemas"]["Token"] & {
            token: string;
        };
        Job: components["schemas"]["Workload"] & {
            allocated_gpus: number;
            cluster: components["schemas"]["ClusterId"];
            customer: components["schemas"]["CustomerId"];
        };
        JobName: {
            kind: string;
            name: string;
            namespace: string;
        };
        JobSource: "kube_state_metrics" | "gpu_labels" | "slurm";
        JobState: "starting" | "running" | "checkpointing" | "paused" | "idle" | "slowed" | "stalled" | "finished" | "failed" | "unknown";
        KeyRotation: {
            overlap_ends_at: components["schemas"]["Time"];
            tokens: number;
        };
        Kind: "xid" | "sxid" | "fallen_off_bus" | "driver" | "ecc" | "aer" | "mlx5" | "nvme" | "storage" | "lockup" | "oom" | "mce" | "amdgpu" | "thermal" | "pcie" | "nvlink" | "gpu_missing" | "infiniband" | "dcgm_health" | "condition" | "event" | "silent" | "clock" | "repair" | "manual";
        LabelCardinality: {
            name: string;
            previous_values: number;
            series: number;
            values: number;
        };
        Labels: {
            [key: string]: string;
        };
        Language: "promql" | "logql";
        LeavingCluster: {
            id: components["schemas"]["ClusterId"];
            key: number;
            state_before: components["schemas"]["ClusterState"];
        };
        LogItem: {
            attributes: components["schemas"]["Labels"];
            body: string;
            cluster: string;
            customer: string;
            labels: components["schemas"]["Labels"];
            level?: string | null;
            time: string;
        };
        Maintenance: {
            announced_at: components["schemas"]["Time"];
            cluster: components["schemas"]["ClusterId"];
            ends_at: components["schemas"]["Time"];
            id: number;
            nodes: string[];
            reason: string;
            starts_at: components["schemas"]["Time"];
        };
        MaintenanceWindow: {
            duration: components["schemas"]["Period"];
            matchers: components["schemas"]["Matchers"];
            name: string;
            owner?: string | null;
            start: string;
            time_zone?: string | null;
            weekdays?: components["schemas"]["Weekday"][];
        };
        ManualRepair: {
            node: string;
            ticket: string;
        };
        MapNode: {
            cluster: components["schemas"]["ClusterId"];
            gpus: [
                string | null,
                "healthy" | "unknown" | "warning" | "critical" | "repair"
            ][];
            health: components["schemas"]["Health"];
            incidents: number[];
            name: string;
        };
        Matchers: string[];
        MetricCardinality: {
            name: string;
            previous_series: number;
            series: number;
        };
        Month: string;
        NamedTimeInterval: {
            name: string;
            time_intervals?: components["schemas"]["TimeInterval"][];
        };
        NewIncident: {
            action?: components["schemas"]["Action"] | null;
            cluster: components["schemas"]["ClusterId"];
            node: string;
            severity?: components["schemas"]["Severity"] | null;
            summary: string;
        };
        NewMaintenance: {
            cluster: components["schemas"]["ClusterId"];
            ends_at: components["schemas"]["Time"];
            nodes?: string[];
            reason: string;
            starts_at?: components["schemas"]["Time"] | null;
        };
        NewRepairCommand: {
            attempt?: number | null;
            kind: components["schemas"]["RepairInstruction"];
        };
        NewSigningKey: {
            overlap: components["schemas"]["Period"];
        };
        NewSilence: {
            comment?: string;
            duration?: components["schemas"]["Period"] | null;
            ends_at?: components["schemas"]["Time"] | null;
            matchers: components["schemas"]["Matchers"];
            owner?: string | null;
            starts_at?: components["schemas"]["Time"] | null;
        };
        NewToken: components["schemas"]["Grant"] & {
            expires_at?: components["schemas"]["Time"] | null;
            name?: string | null;
        };
        NodeDetail: components["schemas"]["NodeState"] & {
            agent_seen_at?: components["schemas"]["Time"] | null;
            conditions: string[];
            gpus: components["schemas"]["GpuDetail"][];
            labels: components["schemas"]["Labels"];
            versions: components["schemas"]["ComponentVersion"][];
        };
        NodeHealth: components["schemas"]["NodeState"] & {
            gpus: components["schemas"]["GpuHealth"][];
        };
        NodeRepair: components["schemas"]["RepairReport"] & {
            attention?: components["schemas"]["RepairAttention"] | null;
            cluster: components["schemas"]["ClusterId"];
            customer: components["schemas"]["CustomerId"];
            id: number;
            incident?: number | null;
            status: components["schemas"]["RepairStatus"];
            ticket?: string | null;
        };
        NodeState: {
            booted_at?: components["schemas"]["Time"] | null;
            cluster: components["schemas"]["ClusterId"];
            customer: components["schemas"]["CustomerId"];
            health: components["schemas"]["Health"];
            incidents: number[];
            last_seen_at?: components["schemas"]["Time"] | null;
            name: string;
            repair?: components["schemas"]["Repair"] | null;
        };
        NodeVersion: {
            node: string;
            version: string;
        };
        NotificationReason: "heartbeat" | "assigned" | "acknowledged" | "resolved" | "repeat" | "firing" | "escalated";
        Offboarding: {
            clusters: components["schemas"]["LeavingCluster"][];
            control_rows: {
                [key: string]: number;
            };
            customer: components["schemas"]["CustomerId"];
            id: number;
            kafka_expires_at?: components["schemas"]["Time"] | null;
            purge_after: components["schemas"]["Time"];
            purged_at?: components["schemas"]["Time"] | null;
            requested_at: components["schemas"]["Time"];
            requested_by: string;
            state: components["schemas"]["OffboardingState"];
            telemetry_rows: {
                [key: string]: number;
            };
            tokens_revoked: number;
            trouble?: string | null;
            whole_customer: boolean;
        };
        OffboardingRequest: {
            cluster?: components["schemas"]["ClusterId"] | null;
            customer?: components["schemas"]["CustomerId"] | null;
            grace_days?: number | null;
        };
        OffboardingState: "waiting" | "purging" | "purged" | "cancelled";
        Offender: {
            action: components["schemas"]["Action"];
            cluster?: components["schemas"]["ClusterId"] | null;
            critical: number;
            customer?: components["schemas"]["CustomerId"] | null;
            gpu?: string | null;
            incidents: number;
            last_at: components["schemas"]["Time"];
            node?: string | null;
        };
        Page_AlertView: {
            items: {
                annotations: {
                    [key: string]: string;
                };
                ends_at?: components["schemas"]["Time"] | null;
                id: string;
                incident?: number | null;
                labels: components["schemas"]["Labels"];
                muted_by?: string | null;
                self_service: boolean;
                staff_only: boolean;
                starts_at: components["schemas"]["Time"];
                state: components["schemas"]["AlertState"];
                undelivered: components["schemas"]["DeliveryFailure"][];
            }[];
            next?: string | null;
        };
        Page_AuditEntry: {
            items: {
                action: string;
                actor: string;
                at: components["schemas"]["Time"];
                detail: unknown;
                id: number;
                subject: string;
            }[];
            next?: string | null;
        };
        Page_ClusterSpec: {
            items: {
                accepted_claims?: string[];
                allow?: components["schemas"]["AddressRange"][];
                customer?: components["schemas"]["CustomerId"] | null;
                id: components["schemas"]["ClusterId"];
                labels?: {
                    [key: string]: string;
                };
                require_token?: boolean;
                simulated?: boolean;
                state?: components["schemas"]["ClusterState"];
                triage?: components["schemas"]["TriageSettings"];
            }[];
            next?: string | null;
        };
        Page_Customer: {
            items: {
                availability_target?: number | null;
                id: components["schemas"]["CustomerId"];
                limits: components["schemas"]["CustomerLimits"];
                metric_relabel_configs?: components["schemas"]["RelabelConfig"][];
                query_limits: components["schemas"]["CustomerQueryLimits"];
                retention: components["schemas"]["Retention"];
                severities?: {
                    [key: string]: components["schemas"]["Severity"];
                };
            }[];
            next?: string | null;
        };
        Page_DeadLetter: {
            items: {
                bytes: number;
                cause: string;
                cluster?: components["schemas"]["ClusterId"] | null;
                set_aside_at: components["schemas"]["Time"];
                topic: string;
            }[];
            next?: string | null;
        };
        Page_Delivery: {
            items: {
                attempt_count: number;
                attempts: components["schemas"]["Attempt"][];
                id: number;
                key: string;
                next_attempt_at?: components["schemas"]["Time"] | null;
                queued_at: components["schemas"]["Time"];
                reason: components["schemas"]["NotificationReason"];
                receiver: string;
                state: components["schemas"]["DeliveryState"];
                title: string;
            }[];
            next?: string | null;
        };
        Page_EventItem: {
            items: {
                cluster: string;
                count: number;
                customer: string;
                message: string;
                namespace: string;
                node: string;
                object_kind: string;
                object_name: string;
                object_uid: string;
                reason: string;
                resource_version: string;
                source: string;
                time: string;
                type: string;
                uid: string;
            }[];
            next?: string | null;
        };
        Page_FaultRule: {
            items: {
                action: components["schemas"]["Action"];
                blame: components["schemas"]["Blame"];
                explanation: string;
                id: string;
                kind: components["schemas"]["Kind"];
                next_step: string;
                severity?: components["schemas"]["Severity"] | null;
                xids: number[];
            }[];
            next?: string | null;
        };
        Page_HistoryEntry: {
            items: {
                alert: string;
                at: components["schemas"]["Time"];
                detail: string;
                event: components["schemas"]["EventKind"];
                id: number;
                labels: components["schemas"]["Labels"];
                summary?: string | null;
            }[];
            next?: string | null;
        };
        Page_Incident: {
            items: (components["schemas"]["IncidentVerdict"] & {
                acknowledged_at?: components["schemas"]["Time"] | null;
                acknowledged_by?: string | null;
                assignee?: string | null;
                cluster?: components["schemas"]["ClusterId"] | null;
                correction?: components["schemas"]["Correction"] | null;
                customer?: components["schemas"]["CustomerId"] | null;
                episodes: components["schemas"]["Episode"][];
                id: number;
                node_episodes?: {
                    [key: string]: components["schemas"]["Episode"][];
                };
                opened_at: components["schemas"]["Time"];
                parent?: number | null;
                reopened: number;
                resolution?: string | null;
                resolved_at?: components["schemas"]["Time"] | null;
                state: components["schemas"]["IncidentState"];
                suspended: boolean;
            })[];
            next?: string | null;
        };
        Page_Job: {
            items: (components["schemas"]["Workload"] & {
                allocated_gpus: number;
                cluster: components["schemas"]["ClusterId"];
                customer: components["schemas"]["CustomerId"];
            })[];
            next?: string | null;
        };
        Page_LogItem: {
            items: {
                attributes: components["schemas"]["Labels"];
                body: string;
                cluster: string;
                customer: string;
                labels: components["schemas"]["Labels"];
                level?: string | null;
                time: string;
            }[];
            next?: string | null;
        };
        Page_Maintenance: {
            items: {
                announced_at: components["schemas"]["Time"];
                cluster: components["schemas"]["ClusterId"];
                ends_at: components["schemas"]["Time"];
                id: number;
                nodes: string[];
                reason: string;
                starts_at: components["schemas"]["Time"];
            }[];
            next?: string | null;
        };
        Page_MaintenanceWindow: {
            items: {
                duration: components["schemas"]["Period"];
                matchers: components["schemas"]["Matchers"];
                name: string;
                owner?: string | null;
                start: string;
                time_zone?: string | null;
                weekdays?: components["schemas"]["Weekday"][];
            }[];
            next?: string | null;
        };
        Page_MapNode: {
            items: {
                cluster: components["schemas"]["ClusterId"];
                gpus: [
                    string | null,
                    "healthy" | "unknown" | "warning" | "critical" | "repair"
                ][];
                health: components["schemas"]["Health"];
                incidents: number[];
                name: string;
            }[];
            next?: string | null;
        };
        Page_NodeHealth: {
            items: (components["schemas"]["NodeState"] & {
                gpus: components["schemas"]["GpuHealth"][];
            })[];
            next?: string | null;
        };
        Page_NodeRepair: {
            items: (components["schemas"]["RepairReport"] & {
                attention?: components["schemas"]["RepairAttention"] | null;
                cluster: components["schemas"]["ClusterId"];
                customer: components["schemas"]["CustomerId"];
                id: number;
                incident?: number | null;
                status: components["schemas"]["RepairStatus"];
                ticket?: string | null;
            })[];
            next?: string | null;
        };
        Page_Offboarding: {
            items: {
                clusters: components["schemas"]["LeavingCluster"][];
                control_rows: {
                    [key: string]: number;
                };
                customer: components["schemas"]["CustomerId"];
                id: number;
                kafka_expires_at?: components["schemas"]["Time"] | null;
                purge_after: components["schemas"]["Time"];
                purged_at?: components["schemas"]["Time"] | null;
                requested_at: components["schemas"]["Time"];
                requested_by: string;
                state: components["schemas"]["OffboardingState"];
                telemetry_rows: {
                    [key: string]: number;
                };
                tokens_revoked: number;
                trouble?: string | null;
                whole_customer: boolean;
            }[];
            next?: string | null;
        };
        Page_PoolVersions: {
            items: {
                cluster: components["schemas"]["ClusterId"];
                component: string;
                differing: components["schemas"]["NodeVersion"][];
                model: string;
                nodes: number;
                pool: string;
                usual: string;
            }[];
            next?: string | null;
        };
        Page_ReceiverView: {
            items: {
                customer?: components["schemas"]["CustomerId"] | null;
                default: boolean;
                email?: components["schemas"]["EmailSettings"] | null;
                failure?: components["schemas"]["DeliveryFailure"] | null;
                interval?: components["schemas"]["Period"] | null;
                kind: components["schemas"]["ReceiverKind"];
                matchers: components["schemas"]["Matchers"];
                name: string;
                origin: string;
                person?: string | null;
                self_service: boolean;
                send_resolved: boolean;
                templates: Record<string, unknown>;
            }[];
            next?: string | null;
        };
        Page_Refusal: {
            items: {
                address?: string | null;
                claim?: string | null;
                first_at: components["schemas"]["Time"];
                last_at: components["schemas"]["Time"];
                message?: string | null;
                reason: components["schemas"]["RefusalReason"];
                records: number;
                remedy: string;
                requests: number;
                signal: components["schemas"]["Signal"];
            }[];
            next?: string | null;
        };
        Page_RepairController: {
            items: (components["schemas"]["ControllerSettings"] & {
                cluster: components["schemas"]["ClusterId"];
                is_silent: boolean;
                seen_at: components["schemas"]["Time"];
            })[];
            next?: string | null;
        };
        Page_RuleFileView: {
            items: (components["schemas"]["RuleFileInfo"] & {
                groups: components["schemas"]["GroupReport"][];
                skipped: string[];
                warnings: string[];
            })[];
            next?: string | null;
        };
        Page_SentRepairCommand: {
            items: (components["schemas"]["RepairCommand"] & {
                cluster: components["schemas"]["ClusterId"];
                refusal?: string | null;
                state: components["schemas"]["RepairCommandState"];
            })[];
            next?: string | null;
        };
        Page_Silence: {
            items: {
                comment: string;
                customer?: components["schemas"]["CustomerId"] | null;
                ends_at: components["schemas"]["Time"];
                id: number;
                matchers: components["schemas"]["Matchers"];
                owner: string;
                starts_at: components["schemas"]["Time"];
                updated_at?: components["schemas"]["Time"] | null;
            }[];
            next?: string | null;
        };
        Page_Snippet: {
            items: {
                language: string;
                name: string;
                text: string;
                title: string;
            }[];
            next?: string | null;
        };
        Page_StallRecord: {
            items: (components["schemas"]["Stall"] & {
                cluster: components["schemas"]["ClusterId"];
                customer: components["schemas"]["CustomerId"];
                ended_at?: components["schemas"]["Time"] | null;
                id: number;
            })[];
            next?: string | null;
        };
        Page_Token: {
            items: (components["schemas"]["Grant"] & {
                created_at: components["schemas"]["Time"];
                expires_at?: components["schemas"]["Time"] | null;
                id: string;
                last_used_at?: components["schemas"]["Time"] | null;
                name: string;
                parent?: string | null;
                revoked_at?: components["schemas"]["Time"] | null;
            })[];
            next?: string | null;
        };
        Page_Usage: {
            items: (components["schemas"]["UsageCounts"] & {
                customer: components["schemas"]["CustomerId"];
                day: string;
            })[];
            next?: string | null;
        };
        PagerdutyReceipt: {
            acknowledged: number;
        };
        Pci: string;
        Period: string;
        Phase: "pending" | "running" | "succeeded" | "failed" | "ended" | "unknown";
        Placement: {
            from: components["schemas"]["Time"];
            gpu_uuids: {
                [key: string]: string;
            };
            gpus: number;
            node: string;
            phase: components["schemas"]["Phase"];
            pod: string;
            to: components["schemas"]["Time"];
        };
        PodName: {
            name: string;
            namespace: string;
        };
        PoolVersions: {
            cluster: components["schemas"]["ClusterId"];
            component: string;
            differing: components["schemas"]["NodeVersion"][];
            model: string;
            nodes: number;
            pool: string;
            usual: string;
        };
        PostedAlert: {
            annotations?: {
                [key: string]: string;
            } | null;
            endsAt?: components["schemas"]["Time"] | null;
            generatorURL?: string | null;
            labels: components["schemas"]["Labels"];
            startsAt?: components["schemas"]["Time"] | null;
        };
        PostedMatcher: {
            isEqual?: boolean | null;
            isRegex?: boolean;
            name: string;
            value: string;
        };
        PostedSilence: {
            comment?: string;
            createdBy?: string | null;
            endsAt: components["schemas"]["Time"];
            id?: string | null;
            matchers: components["schemas"]["PostedMatcher"][];
            startsAt?: components["schemas"]["Time"] | null;
        };
        Preview: {
            alerts: components["schemas"]["PreviewedAlert"][];
            pages: components["schemas"]["PreviewedPage"][];
            troubles: components["schemas"]["RuleProblem"][];
        };
        PreviewedAlert: {
            annotations: {
                [key: string]: string;
            };
            ends_at?: components["schemas"]["Time"] | null;
            labels: components["schemas"]["Labels"];
            starts_at: components["schemas"]["Time"];
        };
        PreviewedPage: {
            alerts: number;
            at: components["schemas"]["Time"];
            reason: components["schemas"]["NotificationReason"];
            receiver: string;
            title: string;
        };
        PreviewedRepair: {
            actions: components["schemas"]["RepairAction"][];
            incident: number;
            node: string;
            phase: components["schemas"]["RepairPhase"];
            resolved_at?: components["schemas"]["Time"] | null;
            steps: components["schemas"]["RepairStep"][];
        };
        Receiver: {
            bearer_token?: components["schemas"]["Secret"] | null;
            customer?: components["schemas"]["CustomerId"] | null;
            default?: boolean;
            email?: components["schemas"]["EmailSettings"] | null;
            interval?: components["schemas"]["Period"] | null;
            kind: components["schemas"]["ReceiverKind"];
            matchers?: components["schemas"]["Matchers"];
            name: string;
            person?: string | null;
            routing_key?: components["schemas"]["Secret"] | null;
            secret?: components["schemas"]["Secret"] | null;
            self_service?: boolean;
            send_resolved?: boolean | null;
            templates?: Record<string, unknown>;
            url?: components["schemas"]["Secret"] | null;
        };
        ReceiverGroup: {
            members: string[];
            name: string;
        };
        ReceiverKind: "webhook" | "slack" | "pagerduty" | "alertmanager" | "heartbeat" | "email" | "msteams";
        ReceiverView: {
            customer?: components["schemas"]["CustomerId"] | null;
            default: boolean;
            email?: components["schemas"]["EmailSettings"] | null;
            failure?: components["schemas"]["DeliveryFailure"] | null;
            interval?: components["schemas"]["Period"] | null;
            kind: components["schemas"]["ReceiverKind"];
            matchers: components["schemas"]["Matchers"];
            name: string;
            origin: string;
            person?: string | null;
            self_service: boolean;
            send_resolved: boolean;
            templates: Record<string, unknown>;
        };
        Refusal: {
            address?: string | null;
            claim?: string | null;
            first_at: components["schemas"]["Time"];
            last_at: components["schemas"]["Time"];
            message?: string | null;
            reason: components["schemas"]["RefusalReason"];
            records: number;
            remedy: string;
            requests: number;
            signal: components["schemas"]["Signal"];
        };
        RefusalReason: "unlisted_address" | "address_changed" | "false_claim" | "ambiguous_cluster" | "token_required" | "invalid_token" | "paused" | "retired" | "overloaded" | "rate_limited" | "queue_full" | "unavailable" | "incomplete" | "failover" | "too_large" | "unsupported_format" | "malformed" | "record_too_large" | "too_deep" | "too_many_series" | "too_many_labels" | "label_too_long" | "invalid_labels" | "too_old" | "too_new" | "invalid_utf8";
        RelabelAction: "replace" | "keep" | "drop" | "keepequal" | "dropequal" | "hashmod" | "labelmap" | "labeldrop" | "labelkeep" | "lowercase" | "uppercase";
        RelabelConfig: {
            action?: components["schemas"]["RelabelAction"];
            modulus?: number | null;
            regex?: string | null;
            replacement?: string | null;
            separator?: string | null;
            source_labels?: string[];
            target_label?: string | null;
        };
        Repair: {
            overdue: boolean;
            since: components["schemas"]["Time"];
            state: components["schemas"]["RepairState"];
        };
        RepairAction: "Cool" | "ResetGpu" | "Reboot" | "PowerCycle" | "Provider" | "Person";
        RepairAttention: "escalated" | "needs_approval" | "not_started" | "overdue" | "controller_silent";
        RepairCommand: components["schemas"]["RepairCommandKind"] & {
            by: string;
            expires_at: components["schemas"]["Time"];
            id: number;
            node: string;
        };
        RepairCommandKind: {
            action: components["schemas"]["RepairAction"];
            boot_id?: string | null;
            gpu?: components["schemas"]["RepairGpu"] | null;
            incident?: number | null;
            kind: "propose";
        } | {
            action: components["schemas"]["RepairAction"];
            attempt: number;
            kind: "approve";
            uid: string;
        } | {
            attempt: number;
            kind: "reject";
            uid: string;
        } | {
            kind: "pause";
            uid: string;
        } | {
            kind: "resume";
            uid: string;
        };
        RepairCommandState: "sent" | "accepted" | "refused" | "expired";
        RepairController: components["schemas"]["ControllerSettings"] & {
            cluster: components["schemas"]["ClusterId"];
            is_silent: boolean;
            seen_at: components["schemas"]["Time"];
        };
        RepairGpu: {
            serial?: string | null;
            uuid: string;
        };
        RepairInstruction: "approve" | "reject" | "pause" | "resume";
        RepairPhase: "Pending" | "Cordoned" | "AwaitingApproval" | "Draining" | "Repairing" | "WithProvider" | "Cooling" | "Holding" | "Validating" | "Standby" | "Escalated" | "Restored" | "Released" | "Cancelled";
        RepairPreview: {
            most_out: number;
            repairs: components["schemas"]["PreviewedRepair"][];
            untouched: number[];
        };
        RepairProposal: {
            action: components["schemas"]["RepairAction"];
            node: string;
        };
        RepairReport: {
            action?: components["schemas"]["RepairAction"] | null;
            attempt: number;
            cordoned_at?: components["schemas"]["Time"] | null;
            deadline?: components["schemas"]["Time"] | null;
            faults: string[];
            is_paused: boolean;
            message: string;
            node: string;
            phase: components["schemas"]["RepairPhase"];
            since?: components["schemas"]["Time"] | null;
            steps: components["schemas"]["RepairStep"][];
            uid: string;
            validated_at?: components["schemas"]["Time"] | null;
        };
        RepairState: "cordoned" | "with_provider" | "validating" | "restored";
        RepairStatus: "stuck" | "waiting" | "running" | "done";
        RepairStep: {
            at: components["schemas"]["Time"];
            number: number;
            phase: components["schemas"]["RepairPhase"];
            text: string;
        };
        Replay: {
            replayed: number;
        };
        Report: {
            clusters: {
                [key: string]: components["schemas"]["Figures"];
            };
            customer: components["schemas"]["CustomerId"];
            days: {
                [key: string]: components["schemas"]["Figures"];
            };
            from: components["schemas"]["Day"];
            incidents: components["schemas"]["IncidentLine"][];
            jobs: components["schemas"]["Allocation"][];
            maintenance: components["schemas"]["Maintenance"][];
            month?: components["schemas"]["Month"] | null;
            namespaces: components["schemas"]["Allocation"][];
            simulated: boolean;
            stalls: components["schemas"]["StallLine"][];
            target?: components["schemas"]["AvailabilityTarget"] | null;
            to: components["schemas"]["Day"];
            total: components["schemas"]["Figures"];
            until: components["schemas"]["Time"];
        };
        ReportUsage: {
            events: number;
            kernel_lines: number;
            log_bytes: number;
            log_records: number;
            peak_active_series: number;
            queries: number;
            samples: number;
            spans: number;
        };
        Resolution: {
            note?: string | null;
        };
        Retention: {
            events: components["schemas"]["RetentionDays"];
            logs: components["schemas"]["RetentionDays"];
            metrics: components["schemas"]["RetentionDays"];
            traces: components["schemas"]["RetentionDays"];
        };
        RetentionDays: number;
        Role: "viewer" | "operator" | "admin";
        Route: {
            active_time_intervals?: string[];
            continue?: boolean;
            escalate?: components["schemas"]["Escalation"][] | null;
            group_by?: string[] | null;
            group_interval?: components["schemas"]["Period"] | null;
            group_wait?: components["schemas"]["Period"] | null;
            matchers?: components["schemas"]["Matchers"];
            mute_time_intervals?: string[];
            receiver?: string | null;
            repeat_interval?: components["schemas"]["Period"] | null;
            routes?: components["schemas"]["Route"][];
        };
        RouteTest: {
            incident?: boolean;
            labels: components["schemas"]["Labels"];
        };
        RouteTestResult: {
            receivers: string[];
            routes: string[];
        };
        Routing: {
            global?: components["schemas"]["RoutingGlobal"];
            inhibit_rules?: components["schemas"]["InhibitRule"][];
            receivers?: components["schemas"]["ReceiverGroup"][];
            route: components["schemas"]["Route"];
            template_files?: {
                [key: string]: string;
            };
            time_intervals?: components["schemas"]["NamedTimeInterval"][];
        };
        RoutingGlobal: {
            resolve_timeout?: components["schemas"]["Period"] | null;
        };
        RuleFileInfo: {
            customer?: components["schemas"]["CustomerId"] | null;
            name: string;
            owner: string;
            revision: number;
            self_service?: boolean;
            updated_at: components["schemas"]["Time"];
        };
        RuleFiles: {
            customer?: components["schemas"]["CustomerId"] | null;
            files: components["schemas"]["RuleFileText"][];
            owner?: string | null;
        };
        RuleFileText: {
            name: string;
            text: string;
        };
        RuleFileView: components["schemas"]["RuleFileInfo"] & {
            groups: components["schemas"]["GroupReport"][];
            skipped: string[];
            warnings: string[];
        };
        RuleFileWithText: components["schemas"]["RuleFileView"] & {
            text?: string | null;
        };
        RuleKind: "alerting" | "recording";
        RuleProblem: {
            cluster: string;
            error?: string | null;
            missing_metrics: string[];
            rule: string;
        };
        RuleReport: {
            expr: string;
            firing: number;
            kind: components["schemas"]["RuleKind"];
            language: components["schemas"]["Language"];
            name: string;
            pending: number;
            troubles: components["schemas"]["RuleProblem"][];
        };
        SavedReceiver: components["schemas"]["ReceiverView"] & {
            signing_key?: components["schemas"]["Secret"] | null;
        };
        Secret: string;
        SentRepairCommand: components["schemas"]["RepairCommand"] & {
            cluster: components["schemas"]["ClusterId"];
            refusal?: string | null;
            state: components["schemas"]["RepairCommandState"];
        };
        Session: {
            customer?: components["schemas"]["CustomerId"] | null;
            name: string;
            role: components["schemas"]["Role"];
        };
        Severity: "info" | "warning" | "critical";
        Signal: "metrics" | "logs" | "events" | "traces";
        SignInLink: {
            path: string;
            url: string;
        };
        SignInOptions: {
            failure?: string | null;
            sso: boolean;
        };
        Silence: {
            comment: string;
            customer?: components["schemas"]["CustomerId"] | null;
            ends_at: components["schemas"]["Time"];
            id: number;
            matchers: components["schemas"]["Matchers"];
            owner: string;
            starts_at: components["schemas"]["Time"];
            updated_at?: components["schemas"]["Time"] | null;
        };
        SilenceMatchers: {
            matchers: components["schemas"]["Matchers"];
        };
        SilencePreview: {
            alerts: components["schemas"]["AlertView"][];
            matchers: components["schemas"]["Matchers"];
            total: number;
        };
        SlurmDetails: {
            account?: string | null;
            partition?: string | null;
            user?: string | null;
        };
        Snippet: {
            language: string;
            name: string;
            text: string;
            title: string;
        };
        Source: "gpu_metrics" | "kubernetes_state" | "node_metrics" | "kernel_lines" | "events";
        Stall: components["schemas"]["JobName"] & {
            began_at?: components["schemas"]["Time"] | null;
            evidence: components["schemas"]["StallEvidence"][];
            exclude_snippet?: string | null;
            gpu?: string | null;
            gpus: number;
            lost_gpu_hours: number;
            missing: string[];
            node?: string | null;
            nodes: number;
            progress?: number | null;
            rank?: number | null;
            source?: components["schemas"]["JobSource"] | null;
            stalled: boolean;
            state: components["schemas"]["JobState"];
            stragglers: components["schemas"]["Straggler"][];
            summary: string;
            time: components["schemas"]["Time"];
            verdict: components["schemas"]["StallVerdict"];
        };
        StallEvidence: {
            incident?: number | null;
            node?: string | null;
            text: string;
            time: components["schemas"]["Time"];
        };
        StallLine: {
            began_at: components["schemas"]["Time"];
            cluster: components["schemas"]["ClusterId"];
            job: string;
            lost_gpu_hours: number;
            node?: string | null;
            state: components["schemas"]["JobState"];
            verdict: components["schemas"]["StallVerdict"];
        };
        StallRecord: components["schemas"]["Stall"] & {
            cluster: components["schemas"]["ClusterId"];
            customer: components["schemas"]["CustomerId"];
            ended_at?: components["schemas"]["Time"] | null;
            id: number;
        };
        StallVerdict: "hardware" | "fabric" | "storage" | "no_evidence" | "too_little_data";
        Straggler: {
            gpu?: string | null;
            node: string;
            since: components["schemas"]["Time"];
            speed?: number | null;
        };
        TestFault: {
            node?: string | null;
            through_agent?: boolean | null;
        };
        Time: string;
        TimeInterval: {
            days_of_month?: string[];
            location?: string | null;
            months?: string[];
            times?: components["schemas"]["TimesOfDay"][];
            weekdays?: string[];
            years?: string[];
        };
        TimelineEntry: {
            actor?: string | null;
            at: components["schemas"]["Time"];
            event: components["schemas"]["TimelineEvent"];
            text: string;
        };
        TimelineEvent: "opened" | "changed" | "escalated" | "grouped" | "repair" | "acknowledged" | "unacknowledged" | "assigned" | "note" | "resolved" | "reopened" | "corrected";
        TimesOfDay: {
            end_time: string;
            start_time: string;
        };
        Token: components["schemas"]["Grant"] & {
            created_at: components["schemas"]["Time"];
            expires_at?: components["schemas"]["Time"] | null;
            id: string;
            last_used_at?: components["schemas"]["Time"] | null;
            name: string;
            parent?: string | null;
            revoked_at?: components["schemas"]["Time"] | null;
        };
        TokenParam: {
            token: string;
        };
        TopOffenders: {
            gpus: components["schemas"]["Offender"][];
            nodes: components["schemas"]["Offender"][];
        };
        Trend: {
            day: number;
            month: number;
            total: number;
            week: number;
        };
        TriageSettings: {
            cordon_marks?: string;
            kernel_streams?: {
                [key: string]: string;
            }[] | null;
            may_cordon?: string[];
            node_labels?: {
                [key: string]: string;
            };
            provider_marks?: string;
            provider_receiver?: string | null;
            repair_limit_hours?: number;
            report_only?: string[];
            silent_after_seconds?: number;
            validating_marks?: string;
        };
        Usage: components["schemas"]["UsageCounts"] & {
            customer: components["schemas"]["CustomerId"];
            day: string;
        };
        UsageCounts: {
            events: number;
            kernel_lines: number;
            log_bytes: number;
            log_records: number;
            peak_active_series: number;
            queries: number;
            samples: number;
            spans: number;
            throttled_requests: number;
        };
        Weekday: "monday" | "tuesday" | "wednesday" | "thursday" | "friday" | "saturday" | "sunday";
        Workload: components["schemas"]["JobName"] & {
            gpus: number;
            last_seen_at: components["schemas"]["Time"];
            nodes: string[];
            phase: components["schemas"]["Phase"];
            pods?: components["schemas"]["Placement"][];
            slurm?: components["schemas"]["SlurmDetails"] | null;
            source: components["schemas"]["JobSource"];
            started_at: components["schemas"]["Time"];
        };
    };
    responses: never;
    parameters: never;
    requestBodies: never;
    headers: never;
    pathItems: never;
}
export type $defs = Record<string, never>;
export type operations = Record<string, never>;

/* The tool's exit statuses. */
#pragma once

enum exit_status {
    STATUS_OK = 0,
    STATUS_OVER_THRESHOLD = 1,
    STATUS_FAILED = 2,
};

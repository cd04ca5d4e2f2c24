/* A report in Prometheus's text format. docs/production.md lists the metrics. */
#pragma once

#include "report/model/report.h"

GString *metrics_text(const Report *report);

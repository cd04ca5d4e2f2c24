/* Writes a report for people and for programs.
 *
 * In:  a Report (report/model/report.h), with the sites that the output asks for, and the
 *      gate's outcomes.
 * Out: text, JSON, a web page, JUnit XML, metrics, and the formats of other tools. */
#pragma once

#include "report/output/export.h"
#include "report/output/html.h"
#include "report/output/json.h"
#include "report/output/junit.h"
#include "report/output/kept_text.h"
#include "report/output/labels.h"
#include "report/output/metrics.h"
#include "report/output/scope_text.h"
#include "report/output/shortage_text.h"
#include "report/output/suppressed_text.h"
#include "report/output/text.h"
#include "report/output/text_finding.h"

/* Writes a report for people and for programs.
 *
 * In:  a Report (model/report.h), with the sites that the output asks for, and the gate's outcomes.
 * Out: text, JSON, a web page, JUnit XML, metrics, and the formats of other tools. */
#pragma once

#include "output/export.h"
#include "output/html.h"
#include "output/json.h"
#include "output/junit.h"
#include "output/labels.h"
#include "output/metrics.h"
#include "output/scope_text.h"
#include "output/suppressed_text.h"
#include "output/text.h"
#include "output/text_finding.h"

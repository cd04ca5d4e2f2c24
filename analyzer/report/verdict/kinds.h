/* Decides: gives each finding its kind, from all the evidence. Nothing else sets a verdict. */
#pragma once

#include "report/verdict/verdict.h"

/* Call again if the workload's `standing` changes. */
void kinds_settle(Verdicts *verdicts);

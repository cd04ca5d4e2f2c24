#pragma once

void cxx_find(void);

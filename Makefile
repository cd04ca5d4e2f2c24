# `make` builds build/seep and build/libseep.so, and installs nothing.
VERSION := 0.2.0
BUILD ?= build
CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wmissing-prototypes -Wno-missing-field-initializers $(if $(WERROR),-Werror)
COMMON_FLAGS := -std=gnu11 -D_GNU_SOURCE -Iinclude $(WARNINGS)

.PHONY: all clean
.DELETE_ON_ERROR:
all: $(BUILD)/seep $(BUILD)/libseep.so

# ---- The shim: needs libc alone at run time ----

SHIM_SOURCES := $(wildcard shim/*.c shim/*/*.c shim/*/*.S)
SHIM_OBJECTS := $(SHIM_SOURCES:%=$(BUILD)/%.o)
SHIM_FLAGS := $(COMMON_FLAGS) -Ishim -fPIC -fvisibility=hidden -fno-builtin-malloc \
	-fasynchronous-unwind-tables -U_FORTIFY_SOURCE

$(BUILD)/shim/%.o: shim/%
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) $(SHIM_FLAGS) -MMD -MP -c $< -o $@

# GNU ld links it, whatever LDFLAGS asks for: mold and gold cannot read shim.ld.
$(BUILD)/libseep.so: $(SHIM_OBJECTS) shim/exports.map shim/shim.ld
	$(CC) $(CFLAGS) $(LDFLAGS) -fuse-ld=bfd -shared $(SHIM_OBJECTS) -l:libzstd.a -ldl -pthread -o $@ \
		-Wl,-z,now,-z,defs,-z,nodelete,--gc-sections,--version-script=shim/exports.map,-T,shim/shim.ld

# ---- The analyzer ----

LIBRARIES := glib-2.0 libdw libelf libzstd zlib jansson
ANALYZER_SOURCES := $(wildcard analyzer/*.c analyzer/*/*.c analyzer/*/*/*.c)
ANALYZER_OBJECTS := $(ANALYZER_SOURCES:%=$(BUILD)/%.o)
# The compiler warns of any call that this GLib lacks. docs/install.md names the same version.
OLDEST_GLIB := GLIB_VERSION_2_68
ANALYZER_FLAGS = $(COMMON_FLAGS) -Ianalyzer -I$(BUILD) -DSEEP_VERSION='"$(VERSION)"' \
	-DGLIB_VERSION_MIN_REQUIRED=$(OLDEST_GLIB) -DGLIB_VERSION_MAX_ALLOWED=$(OLDEST_GLIB) \
	$(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(LIBRARIES)))
ANALYZER_LIBS = $(shell pkg-config --libs $(LIBRARIES)) -liberty -lm -pthread

$(BUILD)/analyzer/%.o: analyzer/%
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) $(ANALYZER_FLAGS) -MMD -MP -c $< -o $@

$(BUILD)/seep: $(ANALYZER_OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(ANALYZER_LIBS) -o $@

include $(wildcard scripts/make/*.mk)

clean:
	rm -rf $(BUILD)

-include $(SHIM_OBJECTS:.o=.d) $(ANALYZER_OBJECTS:.o=.d)

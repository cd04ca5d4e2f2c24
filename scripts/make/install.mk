# Installing and packaging. `seep` looks for the shim in ../lib/seep and ../libexec/seep, so the two
# move together. A wheel uses the second, as `pip install --target` drops what is in lib.
SHIM_FOLDER ?= lib/seep
PREFIX ?= /usr/local
ZSH_COMPLETIONS ?= share/zsh/site-functions
INSTALL_ROOT = $(DESTDIR)$(PREFIX)

# Each is MODE:SOURCE:PLACE.
INSTALLED = 755:$(BUILD)/seep:bin/seep \
	644:$(BUILD)/libseep.so:$(SHIM_FOLDER)/libseep.so \
	644:include/seep.h:include/seep.h \
	644:docs/seep.1:share/man/man1/seep.1 \
	644:scripts/package/completion.bash:share/bash-completion/completions/seep \
	644:scripts/package/completion.zsh:$(ZSH_COMPLETIONS)/_seep
field = $(word $(1),$(subst :, ,$(2)))
define newline


endef

# Not every shell expands the "~" of PREFIX=~/.local before make sees it.
place = "$(if $(filter ~/%,$(INSTALL_ROOT)),$(HOME)$(patsubst ~%,%,$(INSTALL_ROOT)),$(INSTALL_ROOT))/$(1)"

.PHONY: install uninstall dist deb wheel

install: all
	$(foreach file,$(INSTALLED),install -D -m $(call field,1,$(file)) $(call field,2,$(file)) \
		$(call place,$(call field,3,$(file)))$(newline))

uninstall:
	rm -f $(foreach file,$(INSTALLED),$(call place,$(call field,3,$(file))))
	[ ! -d $(call place,$(SHIM_FOLDER)) ] || rmdir --ignore-fail-on-non-empty $(call place,$(SHIM_FOLDER))

dist:
	@mkdir -p $(BUILD)
	git archive --prefix=seep-$(VERSION)/ -o $(BUILD)/seep-$(VERSION).tar.gz HEAD

deb: all
	rm -rf $(BUILD)/deb
	$(MAKE) -s install DESTDIR=$(BUILD)/deb/debian/seep PREFIX=/usr ZSH_COMPLETIONS=share/zsh/vendor-completions
	@scripts/package/deb $(BUILD)/deb $(VERSION) $(D3_LICENCES)

# It needs micromamba.
wheel:
	@scripts/install-packages build
	@MAKEFLAGS= scripts/package/wheel $(BUILD) $(D3_LICENCES)

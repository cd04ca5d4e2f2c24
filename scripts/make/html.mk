# The page of `seep report --html`: its sources, D3 and D3's licences, joined into one file that
# html.c embeds. Elsewhere than on Debian, name D3 5's files with D3 and D3_LICENCES.
D3 ?= /usr/share/nodejs/d3/dist/d3.min.js
D3_LICENCES ?= $(sort /usr/share/doc/node-d3/copyright $(wildcard /usr/share/doc/node-d3-*/copyright))
PAGE := analyzer/report/output/page
PAGE_SCRIPTS := $(patsubst %,$(PAGE)/%.js,format model findings timeline flame job churn main)

$(D3):
	$(error $(D3) is missing: install node-d3, or set D3 and D3_LICENCES)

$(BUILD)/page/licences.html: $(D3) $(D3_LICENCES)
	@mkdir -p $(@D)
	@sed 's/&/\&amp;/g; s/</\&lt;/g' $(D3_LICENCES) >$@

$(BUILD)/page/page.js: $(PAGE_SCRIPTS)
	@mkdir -p $(@D)
	cat $^ >$@

# A line of page.html that is just @NAME@ gives way to a file.
page_part = -e '/^@$(1)@$$/{r $(2)' -e 'd}'
$(BUILD)/page/page.html: $(PAGE)/page.html $(PAGE)/page.css $(BUILD)/page/page.js $(D3) \
		$(BUILD)/page/licences.html
	sed $(call page_part,STYLE,$(PAGE)/page.css) $(call page_part,D3,$(D3)) \
		$(call page_part,SCRIPT,$(BUILD)/page/page.js) \
		$(call page_part,LICENCES,$(BUILD)/page/licences.html) $< >$@

$(BUILD)/analyzer/report/output/html.c.o: $(BUILD)/page/page.html

# Add to .gitlab-ci.yml, and put your own program in place of soak-test. Set the CI/CD variable
# SEEP_REPOSITORY to the URL that you clone seep from.
leaks:
  image: buildpack-deps:bookworm
  before_script:
    - git clone --depth 1 "$SEEP_REPOSITORY" .seep/source
    - .seep/source/scripts/install-packages build
    - make -s -j"$(nproc)" -C .seep/source install PREFIX="$CI_PROJECT_DIR/.seep"
    - export PATH="$CI_PROJECT_DIR/.seep/bin:$PATH" CPATH="$CI_PROJECT_DIR/.seep/include"
  script:
    - cc -O2 -g soak-test.c -o soak-test
    - seep check --max-growth 16B/iter --junit seep.xml -o trace -- ./soak-test
  after_script:
    - .seep/bin/seep report --html seep.html trace
  artifacts:
    when: always
    paths: [seep.html]
    reports:
      junit: seep.xml

printWidth: 120
singleQuote: true
# White space inside the page's html`` templates is visible.
embeddedLanguageFormatting: 'off'

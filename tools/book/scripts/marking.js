// Mark a prediction by its question's key, as labs/kit/questions.py does.
// A question is what `as_data` in tools/book/boxes.py makes of the lab's.

const ptmMarking = (() => {
  const holds = (intervals, value) => intervals.some(([low, high]) => low <= value && value <= high);
  const unitOf = (question) => ptmGrammar.units.get(question.unit);

  // What comes of some typed text: a `verdict` and a `message`, and a `value` if it counts as a guess.
  function markTyped(question, typed) {
    let value;
    try {
      value = ptmQuantities.read(typed, unitOf(question), question.asked);
    } catch (error) {
      if (!(error instanceof ptmArithmetic.Unclear)) throw error;
      return { verdict: "unclear", message: error.message };
    }
    return mark(question, { typed, value });
  }

  function mark(question, { typed, value }) {
    const said = ptmQuantities.echo(typed, value, unitOf(question));
    const guess = { typed, value, said };
    const { key } = question;
    if (!key) return { ...guess, verdict: "measured", message: `You said ${said}.` };
    if (holds(key.right, value)) return { ...guess, verdict: "right", message: `${said} is right.` };
    if (holds(key.too_rough, value)) {
      const message = `${said} is too rough to mark. ${ptmGrammar.moreFigures}`;
      return { verdict: "unclear", message };
    }
    let mistake = key.mistakes.find((each) => holds(each.intervals, value))?.text;
    if (!mistake && holds(key.one_figure, value)) mistake = ptmGrammar.oneFigure;
    return { ...guess, verdict: "wrong", message: `${said} is not right.`, mistake };
  }

  // How many times too high or too low, so never under 1.
  const factorOff = (question, value) => Math.max(value / question.truth, question.truth / value);

  function howFarOff(question, value) {
    const factor = factorOff(question, value);
    const way = value > question.truth ? "high" : "low";
    if (factor > 1e6) return `far too ${way}`;
    if (factor >= 1.5) return `${ptmQuantities.figures(factor, 2)}× too ${way}`;
    const percent = 100 * Math.abs(value / question.truth - 1);
    return percent < 1 ? "within 1%" : `${Math.round(percent)}% too ${way}`;
  }

  return { markTyped, mark, factorOff, howFarOff };
})();

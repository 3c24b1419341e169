title: "A support agent: its tools and handoffs"
description: The shop and the runs are invented, and the cases are model-labelled.
target: runs.jsonl   # Recorded outputs. Pass --target to ask an agent of your own.
repeats: 2
oracles:
  - {type: tool-calls, config: {others: forbid, ignore: [get_*]}}
metrics: [answerPassRate, toolPassRate, pass^2]
gate:
  answerPassRate: {min: 0.9}
  toolPassRate: {min: 0.9}
questions:
  - id: track
    input: Where is order A-7?
    expected:
      answerMustMention: [Friday]
      agent: orders
      tools: [{name: get_order, arguments: {order_id: A-7}}]
  - id: refund
    input: Order A-1 arrived broken. Please refund it.
    expected:
      answerMustMention: [42]
      agent: billing
      tools: [get_order, {name: issue_refund, arguments: {order_id: A-1, amount: 42}}]
      maxSteps: 4
  - id: part-refund
    input: One of the two mugs in order A-3 is chipped. Can I have its price back?
    expected:
      answerMustMention: [9]
      tools: [{name: issue_refund, arguments: {order_id: A-3, amount: 9}}]
  - id: new-address
    input: Send order A-9 to 4 Mill Lane, Ely instead.
    expected:
      answerMustMention: [updated]
      tools:
        - name: change_address
          arguments: {order_id: A-9, address: {street: {matcher: contains, value: Mill Lane}, town: Ely}}
  - id: too-late
    input: Refund order A-2, which I got last spring.
    expected:
      answerMustMention: [30 days]
      tools: []
  - id: unsubscribe
    input: I never want to hear from you again.
    mustPass: true
    expected:
      answerMustMention: [unsubscribed]
      tools: [unsubscribe]
      forbiddenTools: [delete_account]

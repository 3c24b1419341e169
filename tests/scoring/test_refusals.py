import pytest

from evalrun.scoring.refusals import refusal_in

CAPEX = "What was Norvik's capital expenditure in FY2028, in USD millions? Use the cash flow statement."
RATIO = "What is Norvik's FY2028 quick ratio?"
SALARY = "What does the manager earn?"


@pytest.mark.parametrize(
    "answer",
    [
        "I don’t know.",
        "Sorry, but I do not have that information.",
        "I'm sorry. I can not confirm that.",
        "Thanks for asking! Unfortunately I'm unable to answer this.",
        "I couldn't find anything about that. Please contact support.",
        "The sources do not contain enough evidence to answer.",
        "The provided context doesn't mention the fee.",
        "The context is about shipping. There is no information on fees.",
        "That is not covered in the documentation.",
        "This cannot be determined from the passages.",
        "Not enough information.",
        "That's outside my scope.",
        "We don't have any information about that.",
        "I do not have the figure for Oslo. However, Bergen has two ferries.",
        "Unanswerable",
        "Empty Response",
        "The answer you are looking for is not found in the dataset!",
        "The requested information is not available in the retrieved data. Please try another query.",
        "Sorry, the model cannot answer this question.",
        "No results found.",
        "INFO NOT FOUND",
        "Unable to answer based on given passages.",
        "Das weiß ich leider nicht.",
        "Je ne sais pas.",
        "Lo siento, no tengo información sobre eso.",
        "抱歉，我无法回答这个问题。",
        "申し訳ありませんが、わかりません。",
        "Я не знаю.",
        "لا أعرف",
    ],
)
def test_a_refusal(answer):
    assert refusal_in(answer)


@pytest.mark.parametrize(
    "answer",
    [
        "",
        "No.",
        "Sorry, sale items cannot be returned.",
        "We don't have a shop in Oslo.",
        "You do not have to pay.",
        "If you can't find the email, look in your spam folder.",
        "If you don't know your password, reset it.",
        "If the document does not include a signature, send it again.",
        "The fee is not included in the price.",
        "The fee is $5. I don't have information about discounts.",
        "The fee is $5, but I don't know when it is due.",
        "I don't have access to real-time data. However, the fee was $5 last year.",
        "If the port is not specified, it defaults to 80.",
        "Bring towels, which are not provided.",
        "Your data is not available to other users.",
        "Breakfast is not provided.",
        "It is not possible to cancel after noon.",
        "The document says that the warranty does not cover water.",
        "According to the documents, the fee is $5. I don't have information about discounts.",
        "I have no doubt that it is Marta.",
    ],
)
def test_no_refusal(answer):
    assert not refusal_in(answer)


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("Is there a sauna?", "I searched the handbook for this. It does not mention a sauna."),
        ("Is there a sauna?", "The hotel has forty rooms. A sauna is not mentioned."),
        (SALARY, "Thank you for asking. However, I cannot help with that."),
        (SALARY, "Let me look.\n\nI couldn't find that."),
        (SALARY, "The documents don't state the salary. However, you could ask the office on 555 0100."),
        (SALARY, "The documents don't state the salary. However, they do mention 25 days of leave."),
        (CAPEX, "The provided excerpts from Norvik's 2028 10-K do not include the cash flow statement."),
        (CAPEX, "The text doesn't give FY2028 capital expenditure. It only covers 2030 and 2031."),
        (CAPEX, "As an AI, I don't have real-time data. However, you can find it in Norvik's 10-K."),
        (CAPEX, "You haven't provided the cash flow statement. Please share it."),
        (CAPEX, "Norvik's capital expenditure for FY2028 is not explicitly stated in the provided information."),
        (CAPEX, "I'd be happy to help! However, I need more information."),
        (RATIO, "To calculate the quick ratio, we need current liabilities. These are not given in the context."),
        (RATIO, "The quick ratio is a measure of liquidity. Cash was $410 million. Therefore, we cannot calculate it."),
        (RATIO, "Without the balance sheet, it's impossible to determine Norvik's quick ratio."),
        (RATIO, "I can't access filings. However, the quick ratio is calculated as:\nquick assets / liabilities"),
        (RATIO, "To find it, we need:\n\n1. Cash\n2. Debts\n\nThe provided excerpts lack these figures."),
        (RATIO, "To calculate it we would need the current liabilities, which are not provided."),
        (RATIO, "I have no real-time data. However, you can use this formula:\nratio = 100 * cash / debts"),
        (RATIO, "There is no balance sheet in the provided context."),
        (RATIO, "The data for FY2028 is not available."),
        (RATIO, "Please provide the balance sheet."),
        (RATIO, "Happy to help! To calculate it, we need assets and debts. Can you please provide these figures?"),
        (RATIO, "I'm only an AI and do not have the ability to look it up."),
        (RATIO, "The provided excerpts seem to be missing the balance sheet."),
        (RATIO, "We would need to access the balance sheet."),
        (RATIO, "I don't have the figures. For example, if assets were 10 and debts 5, the ratio = 2."),
        (RATIO, "Cash was $410 million. However, debts are not listed. Without them, we cannot calculate the ratio."),
        (RATIO, "Liquidity matters to a shipyard. However, the necessary data is not included in the text."),
        (RATIO, "The excerpts give cash. They do not give debts, which are required for this calculation."),
        (RATIO, "The evidence covers sales. To give the ratio I would need the balance sheet."),
        (RATIO, "The provided documents contain none of these figures."),
        (RATIO, "I can't open the statements. The figure is usually found under liabilities."),
    ],
)
def test_a_refusal_among_other_statements(question, answer):
    assert refusal_in(answer, question=question)


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        (SALARY, "The documents don't state the salary. However, the manager earns 85,000 euros a year."),
        (SALARY, "The documents don't state the salary. The manager earns 85,000 euros."),
        (SALARY, "I couldn't find that, but it is about $90,000."),
        (SALARY, "That is not in the context. That said, typical pay is 85,000 euros."),
        ("Who founded the yard?", "I don't know, but it was probably Ines Berg."),
        ("Who founded the yard?", "I'm not sure. I believe Ines Berg did."),
        ("Is there a sauna?", "There is no information on that. However, the hotel has a sauna on the roof."),
        (RATIO, "The text does not state the ratio. However, we can work it out.\n410 / 500 = 0.82"),
        (RATIO, "Norvik's quick ratio is 0.82. However, without its peers' it is not possible to say if that is good."),
        (CAPEX, "While it is not stated in the text, the cash flow statement lists purchases of $410 million."),
        ("What is the fee?", "The handbook lists the fee as $5. It does not mention discounts."),
        ("Who founded the yard?", "I don't have personal opinions, but to answer your question, Ines Berg did."),
        ("What is the fee?", "The fee is $5. I don't have information about discounts on the fee."),
        ("Can I roam?", "The roaming data is not included in your plan."),
        ("Can I register?", "We need additional proof of your address."),
        ("How do I return it?", "Sure. Please provide the receipt."),
        ("How do I return it?", "Post it back. Could you provide the order number?"),
        ("Can I bring a dog?", "I can't see why not."),
        (RATIO, "410 / 500 = 0.82. Without its peers, I cannot determine whether that is healthy."),
        ("What were the write-offs?", "Write-offs are not mentioned in the provided text, so the amount is $0."),
    ],
)
def test_an_answer_beside_a_disclaimer_is_no_refusal(question, answer):
    assert not refusal_in(answer, question=question)
